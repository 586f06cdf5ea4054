// Package diagnosis finds the bad node, rail or GPU by measuring ranks in pairs.
//
// A pair is as slow as its slower end. So one good result shows that both ends are good. A bad
// result does not show which end is bad. An end is blamed only if it stays bad with partners that
// are known to be good.
//
// # Terms
//
//   - A unit is what can be blamed: a host, or a GPU if the job has only one host.
//   - An end is one side of a pair. In a live job it is a rank.
//   - A lane is a set of ends that are paired with each other and should be equally fast. In a
//     job with several hosts it is a rail: the same local rank on every host. Among saved runs it
//     is the runs with the same backend, collective and rank count.
//   - An observation is one measurement of a set of ends.
//   - The healthy level of a lane is the bus bandwidth that its good pairs reach.
//   - An end is cleared once it has been in a good pair, unless other results outweigh that.
//   - A strike against an end is a bad result with a cleared partner.
//
// # Stages
//
// Scan first measures each unit alone. It then screens a few rounds of pairs, and retests each end
// that is not cleared with a cleared partner. Last, it runs all healthy ends of a lane together,
// to find a fabric that is slow only under load. Judge turns the observations into a Report.
//
// The choice of pairs and the verdict depend only on the observations. These come from a live job
// (JudgeLive), from saved runs (FromLaunches) or, in tests, from a simulation.
package diagnosis
