package backend

import "ncclbench/internal/native"

// Hypercube builds that collective from a backend's local copy and pairwise
// exchange. In each step a rank swaps all that it holds with the rank whose number differs in one more bit.
func Hypercube(call Call,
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
	for held := 1; held < call.Shape.Ranks; held *= 2 {
		first := call.Rank / held * held
		program = append(program, exchange(call.Rank^held, block(first), block(first^held), int64(held)*call.Shape.Count)...)
	}
	return program
}
