package db

// GrowStack belongs at the start of a goroutine that will commit or make a request. Go would
// otherwise double its stack several times deep in the calls, where each copy costs far more.
//
//go:noinline
func GrowStack() {
	var frame [10 << 10]byte
	keep(&frame)
}

//go:noinline
func keep(*[10 << 10]byte) {}
