//go:build !eval

package embedding

// withCache adds nothing in the product, since no erasure would reach a cache. Only `make eval` builds one in.
func withCache(model *local) (Embedder, error) { return model, nil }
