package cli

var heapPadding []byte

// PadHeap allocates a ballast of the given size. With a small heap the garbage collector runs many times a second,
// which raises tail latency. The ballast is never accessed, so it uses no resident memory.
func PadHeap(bytes int64) {
	if int64(len(heapPadding)) < bytes {
		heapPadding = make([]byte, bytes)
	}
}
