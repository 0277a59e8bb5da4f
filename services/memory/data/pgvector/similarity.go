package pgvector

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/pgvector/pgvector-go"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

const (
	// exactScanLimit is the number of passages up to which a search compares
	// them all. Above it, estimating from sign bits is faster.
	exactScanLimit = 2048
	// rescored is how many items with the best estimates are compared exactly.
	rescored = 400
)

// startEmbedding embeds the query while the index is read. await keeps to the
// timeout even if the embedder does not.
func (s *search) startEmbedding(ctx context.Context, generation domain.Generation) (await func() ([]float32, error), cancel func()) {
	ctx, cancel = context.WithTimeout(ctx, s.queryTimeout)
	var (
		vector []float32
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		vector, err = s.embedQuery(ctx, generation)
	}()
	return func() ([]float32, error) {
		select {
		case <-done:
		case <-ctx.Done():
		}
		// A vector that is ready counts, however long the index took to read.
		select {
		case <-done:
		default:
			return nil, ctx.Err()
		}
		if err != nil || vector == nil || s.dimensions == 0 {
			return nil, err
		}
		if err := checkDimensions(len(vector), s.dimensions); err != nil {
			return nil, err
		}
		return vector, nil
	}, cancel
}

// embedQuery returns no vector, and no error, for a query that needs none.
func (s *search) embedQuery(ctx context.Context, generation domain.Generation) ([]float32, error) {
	if !s.query.Uses(rank.Vector) || strings.TrimSpace(s.query.Text) == "" {
		return nil, nil
	}
	embedder, err := s.embedders.For(ctx, generation.Model)
	if err != nil {
		return nil, err
	}
	return embedder.EmbedQuery(ctx, s.query.Subject)
}

// halfvec is the query's vector as a parameter, or NULL.
func (s *search) halfvec() *pgvector.HalfVector {
	if s.vector == nil {
		return nil
	}
	return new(pgvector.NewHalfVector(s.vector))
}

// measureSimilarity gives each entry of the visible list the similarity of its
// closest passage, by the plan that suits the size of the scope.
func (s *search) measureSimilarity(ctx context.Context) error {
	if s.vector == nil {
		return nil
	}
	var compared []int
	if s.isSmall() {
		compared = s.entriesThat(func(*rank.Entry) bool { return true })
	} else {
		if err := s.estimate(); err != nil {
			return err
		}
		compared = rank.Closest(s.visible.entries, rescored)
	}
	err := s.read(ctx, func(batch *postgres.Batch) { s.queuePassages(batch, compared) })
	for index, passages := range s.passages {
		entry, first := &s.visible.entries[index], true
		for _, p := range passages {
			if p.Similarity != 0 && (first || float32(p.Similarity) > entry.Similarity) {
				entry.Similarity, first = float32(p.Similarity), false
			}
		}
	}
	return err
}

// estimate goes by the sign bits of every passage in scope.
func (s *search) estimate() error {
	const pagesPerTask = 256
	estimator, size := newEstimator(s.vector), signsSize(s.dimensions)
	var tasks errgroup.Group
	tasks.SetLimit(runtime.GOMAXPROCS(0))
	for pages := range slices.Chunk(s.visible.pages, pagesPerTask) {
		tasks.Go(func() (err error) {
			defer apperr.Recover(&err)
			for i := range pages {
				pages[i].estimate(s.visible.entries, estimator, size)
			}
			return nil
		})
	}
	return tasks.Wait()
}

func (p *visiblePage) estimate(entries []rank.Entry, estimator estimator, size int) {
	// Signs are in the order of embedding, so those of one item may lie apart.
	var seen uint64
	for signs := p.signs; len(signs) >= size; signs = signs[size:] {
		offset := offsetOf(signs, pageSize)
		if index, ok := p.index(offset); ok {
			entry, similarity := &entries[index], estimator.similarity(signs[2:size])
			if seen&(1<<offset) == 0 || similarity > entry.Similarity {
				entry.Similarity, seen = similarity, seen|1<<offset
			}
		}
	}
}

// estimator multiplies the query's full vector with a passage's signs. That
// keeps more of the true order than a Hamming distance, which reduces the query
// to signs as well. It holds, for each byte of each word of signs, the product
// for all 256 values, in fixed point so that the tables fit a first-level cache.
type estimator [][8][256]int16

// fixedOne is 1 in the estimator's tables. No sum for a unit vector exceeds 1.26, so none overflows.
const fixedOne = 1 << 13

func newEstimator(vector []float32) estimator {
	// With this factor the product estimates a cosine, if components are spread normally.
	scale := fixedOne * math.Sqrt(math.Pi/2/float64(len(vector)))
	e := make(estimator, (len(vector)+63)/64)
	for start := 0; start < len(vector); start += 8 {
		table := &e[start/64][start/8%8]
		for bit, component := range vector[start:min(start+8, len(vector))] {
			weight := int16(math.Round(scale * float64(component)))
			for lower := range 1 << bit {
				table[1<<bit|lower] = table[lower] + weight
				table[lower] -= weight
			}
		}
	}
	return e
}

func (e estimator) similarity(signs []byte) float32 {
	var sum int16
	for i := range e {
		t, b := &e[i], (*[8]byte)(signs[8*i:])
		sum += t[0][b[0]] + t[1][b[1]] + t[2][b[2]] + t[3][b[3]] + t[4][b[4]] + t[5][b[5]] + t[6][b[6]] + t[7][b[7]]
	}
	return float32(sum) / fixedOne
}
