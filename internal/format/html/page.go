// Package html writes results as one HTML file that needs no network and no
// script. A Page is plain data, which html/template escapes; Report and
// Comparison build the pages of those commands.
//
// Charts are inline SVG from a template. That gives each point a tooltip and lets
// the style sheet theme and highlight them, and it keeps a plotting library's
// embedded fonts out of a binary that every rank loads.
package html

import (
	"bufio"
	"embed"
	"errors"
	"html/template"
	"io"
	"slices"
	"sync"
)

// Tone colours a verdict.
type Tone string

// The tones. The zero value is neutral.
const (
	Good    Tone = "good"
	Unsure  Tone = "unsure"
	Bad     Tone = "bad"
	Neutral Tone = ""
)

// Page is a whole document.
type Page struct {
	Title string
	// Headline, if set, is a verdict in the given tone.
	Headline string
	Tone     Tone
	Lines    []string
	Sections []Section
	// HideDashed starts the page with in-place curves switched off.
	HideDashed bool
}

// Section is a heading and whichever of the other parts are set, in this order.
type Section struct {
	Title string
	// Folded sections open on a click.
	Folded  bool
	Caption string
	Items   []string
	Charts  []Chart
	Tiles   []Tile
	Matrix  *Matrix
	Tables  []Table
}

// Table is a grid of text.
type Table struct {
	Header []string
	Rows   []Row
}

// Row is a row of a Table.
type Row struct {
	Cells []string
	Tone  Tone
}

//go:embed page.html chart.svg style.css
var files embed.FS

// templates are parsed on first use, since most launches write no page.
var templates = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "*")) })

// Write writes the page as HTML.
func (p *Page) Write(w io.Writer) error { return render(w, "page.html", p) }

func render(w io.Writer, name string, data any) error {
	out := bufio.NewWriter(w)
	return errors.Join(templates().ExecuteTemplate(out, name, data), out.Flush())
}

// Legend returns a key to the curves of the section's first chart.
func (s Section) Legend() []Key {
	if len(s.Charts) == 0 {
		return nil
	}
	return s.Charts[0].keys()
}

// HasDashed reports whether the page needs its switch for in-place curves.
func (p *Page) HasDashed() bool {
	for _, section := range p.Sections {
		for _, chart := range section.Charts {
			if slices.ContainsFunc(chart.Curves, func(c Curve) bool { return c.Dashed }) {
				return true
			}
		}
	}
	return false
}
