package result

// A View prints one run while it is being measured. Each method is passed the run so far.
type View interface {
	// Begin is called once, when everything except the rows and the ending is known.
	Begin(run *Run) error
	// Rows is called with rows as they finish. Both placements of a size arrive together.
	Rows(run *Run, rows []Row) error
	// End is called once, however the run ended.
	End(run *Run) error
}

// A FailureView is a view whose readers never see the exit code. So it must also show a failure
// that End cannot: one that comes after End, or one that a process without the rows reports.
type FailureView interface {
	// ShowFailure prints that the run failed, unless it passed or the view has already said so.
	ShowFailure(run *Run) error
}

// AtEnd is a view that shows nothing until the run has ended.
type AtEnd func(*Run) error

// Begin implements View.
func (AtEnd) Begin(*Run) error { return nil }

// Rows implements View.
func (AtEnd) Rows(*Run, []Row) error { return nil }

// End implements View.
func (show AtEnd) End(run *Run) error { return show(run) }
