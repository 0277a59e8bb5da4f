package rank

import "math"

const (
	// saturation (BM25's k1) limits what repeating a term earns.
	saturation = 1.2
	// lengthPenalty (BM25's b) is how much a long document's matches are discounted.
	lengthPenalty = 0.75
)

// IDF weighs a term that occurs in some of a scope's documents.
func IDF(holding, documents int) float64 {
	return math.Log(1 + (float64(documents-holding)+0.5)/(float64(holding)+0.5))
}

// BM25 scores a term that occurs count times in a document whose length is
// relativeLength times the mean.
func BM25(idf float64, count int, relativeLength float64) float64 {
	n := float64(count)
	return idf * n * (saturation + 1) / (n + saturation*(1-lengthPenalty+lengthPenalty*relativeLength))
}
