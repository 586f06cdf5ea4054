// Package overtcp carries a job's exchanges over TCP, for jobs that no MPI launcher started.
//
// # Joining
//
// Every process opens a port. The port of process 0 is the rendezvous, which the others know or can
// work out (port.go). Each of them checks in there, and does so again at intervals while it waits
// (checkin.go). A check-in is a short call, so process 0 never holds a connection for each process,
// and a process that is started again can take its old place. Process 0 keeps a register of who has
// come. It owns the deadline, and names the processes that never came (register.go).
//
// Once all have come, the processes link up as a tree, from process 0 downwards (tree.go). The
// links stay open, and all exchanges run over them (exchange.go). The number of links of a process
// grows only with the logarithm of the job's size.
//
// # Strangers
//
// In every call, both sides prove that they know the job's ID and its secret, if it has one.
// Neither is sent (call.go). Until a caller has proved that, it gets little memory and little time.
// The links are not encrypted.
//
// # Timing
//
// A timed batch starts when a barrier ends, so a process that leaves the barrier late makes the
// others look slow. A message takes much longer to pass down the tree than a small collective
// takes. So the barrier tells each process when to leave, and all leave together (barrier.go).
// The clocks of the hosts need not agree for that (clock.go).
package overtcp
