package feed

import "github.com/threadkeep/threadkeep/services/chat/domain"

// Scores tells the trace store of the feedback on messages.
type Scores struct{ domain.IScoreGateway }

// NewScores returns a Scores.
func NewScores(store domain.IScoreGateway) *Scores { return &Scores{store} }
