package collective

// Block is a run of elements in a rank's buffer, with who gives it and who gets it.
type Block struct {
	From, To      int // ranks, or Everyone
	Offset, Count int64
}

// A side lists the blocks of one rank's input or output, in buffer order.
type side func(s *Shape, rank int, add func(from, to int))

func shared(_ *Shape, rank int, add func(from, to int))       { add(rank, Everyone) }
func sharedByRoot(s *Shape, _ int, add func(from, to int))    { add(s.Root, Everyone) }
func reducedForAll(_ *Shape, _ int, add func(from, to int))   { add(Everyone, Everyone) }
func reducedForMe(_ *Shape, rank int, add func(from, to int)) { add(Everyone, rank) }
func toRoot(s *Shape, rank int, add func(from, to int))       { add(rank, s.Root) }
func fromRoot(s *Shape, rank int, add func(from, to int))     { add(s.Root, rank) }
func toNext(s *Shape, rank int, add func(from, to int))       { add(rank, (rank+1)%s.Ranks) }
func fromPrevious(s *Shape, rank int, add func(from, to int)) { add((rank+s.Ranks-1)%s.Ranks, rank) }

func toEach(s *Shape, rank int, add func(from, to int)) {
	for peer := range s.Ranks {
		add(rank, peer)
	}
}

func fromEach(s *Shape, rank int, add func(from, to int)) {
	for peer := range s.Ranks {
		add(peer, rank)
	}
}

func sharedByEach(s *Shape, _ int, add func(from, to int)) {
	for peer := range s.Ranks {
		add(peer, Everyone)
	}
}

// atRoot gives the root the blocks of a side, and every other rank none.
func atRoot(blocks side) side {
	return func(s *Shape, rank int, add func(from, to int)) {
		if rank == s.Root {
			blocks(s, rank, add)
		}
	}
}

// Layout is what one rank's buffers hold. Empty blocks are kept, so a side with
// a block for each rank can be indexed by rank.
type Layout struct {
	Inputs, Outputs []Block
}

// Layout returns the blocks that rank gives and gets.
func (s *Shape) Layout(rank int) Layout {
	return Layout{Inputs: s.blocks(s.gives, rank), Outputs: s.blocks(s.gets, rank)}
}

func (s *Shape) blocks(list side, rank int) []Block {
	total := 0
	list(s, rank, func(_, _ int) { total++ })
	blocks := make([]Block, 0, total)
	var offset int64
	list(s, rank, func(from, to int) {
		count := s.count(from, to)
		blocks = append(blocks, Block{From: from, To: to, Offset: offset, Count: count})
		offset += count
	})
	return blocks
}

// InPlace returns the elements at which input and output start when they share
// a buffer: a lone block lies on the rank's own block of the other side.
func (l Layout) InPlace(rank int) (input, output int64) {
	switch {
	case len(l.Inputs) == 1 && len(l.Outputs) > 1:
		return l.Outputs[rank].Offset, 0
	case len(l.Inputs) > 1 && len(l.Outputs) == 1:
		return 0, l.Inputs[rank].Offset
	}
	return 0, 0
}

// Elements returns the length of a list of blocks.
func Elements(blocks []Block) int64 {
	if len(blocks) == 0 {
		return 0
	}
	last := blocks[len(blocks)-1]
	return last.Offset + last.Count
}
