package rank

import "math"

// idf weighs a term that occurs in some of a scope's documents.
func idf(holding, documents int) float64 {
	return math.Log(1 + (float64(documents-holding)+0.5)/(float64(holding)+0.5))
}

// bm25 scores a term that occurs count times in a document whose length is
// relativeLength times the mean.
func bm25(weight float64, count int, relativeLength float64) float64 {
	n := float64(count)
	return weight * n * (saturation + 1) / (n + saturation*(1-lengthPenalty+lengthPenalty*relativeLength))
}
