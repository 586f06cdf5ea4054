// Package html writes results and verdicts as one HTML file that needs no network and no script.
//
// A page is made in two steps. First [Report], [Comparison] or [Diagnosis] builds a [Page], which
// is plain data: sections of text, tables, charts and heat maps. Then [Page.Write] passes the Page
// to the template page.html. html/template escapes all the text, so text from a log is safe.
//
// A [Chart] has values in their own units: curves of points, and marks that shade ranges of sizes.
// [Chart.Draw] turns the chart into a [Drawing], which has SVG coordinates for the template
// chart.svg. A band is the shaded area around a curve, which shows the spread of its values.
// A [Tone] is the colour of something good, doubtful or bad.
//
// Charts are inline SVG from a template, and do not use a plotting library. So each point can have
// a tooltip, and style.css can theme and highlight the curves. It also keeps a library's embedded
// fonts out of a binary that every rank loads.
package html
