package backend

import "ncclbench/internal/native"

// Hypercube builds the hypercube collective from a backend's local copy and pairwise exchange.
// In step n, a rank swaps all the blocks that it has with the peer whose number differs in bit n.
func Hypercube(
	call Call,
	copyCall func(to, from native.Address, bytes int64) native.Call,
	exchange func(peer int, give, get native.Address, count int64) native.Program,
) native.Program {
	input, output := call.Addresses()
	blockBytes := call.Shape.Count * call.Type.Size()
	block := func(rank int) native.Address { return output.Add(int64(rank) * blockBytes) }
	var program native.Program
	if !call.InPlace {
		program = append(program, copyCall(block(call.Rank), input, blockBytes))
	}
	for blocks := 1; blocks < call.Shape.Ranks; blocks *= 2 {
		peer := call.Rank ^ blocks
		ownFirst := call.Rank / blocks * blocks
		peerFirst := ownFirst ^ blocks
		count := int64(blocks) * call.Shape.Count
		program = append(program, exchange(peer, block(ownFirst), block(peerFirst), count)...)
	}
	return program
}
