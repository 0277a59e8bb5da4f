package postgres

import (
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	bankEntity    entityid.Entity = "bank"
	chatEntity    entityid.Entity = "chat"
	messageEntity entityid.Entity = "message"
)

// The columns that toFact reads from a fact f and its bank b. Sources cost a lookup for each row.
const (
	bareColumns = `f.id, b.agent_id, b.user_id, f.kind, f.key, f.text, f.entities, f.details, f.importance, f.pinned,
		f.status, f.origin, f.replaces, f.superseded_by, f.created_at, f.active_during, f.identity,
		f.set_by, f.suspended, f.restated_at, f.relations`
	unsourcedColumns = bareColumns + `, NULL::json`
	factColumns      = bareColumns + `, ` + sourcesColumn + `f.id)`
	// sourcesColumn is completed by a fact's id and a bracket.
	sourcesColumn = `(
		SELECT json_agg(json_build_object('ChatID', 'chat-' || s.chat_id, 'MessageID', 'message-' || s.message_id, 'Seq', s.seq) ORDER BY s.position)
		FROM fact_source s WHERE s.tenant = @tenant AND s.fact_id = `
)

type periods = pgtype.Multirange[pgtype.Range[pgtype.Timestamptz]]

func toFact(row pgx.CollectableRow) (domain.Fact, error) {
	var (
		fact                       domain.Fact
		id, replaces, supersededBy pgtype.UUID
		during                     periods
		restatedAt                 pgtype.Timestamptz
		details, identity          []byte
	)
	err := row.Scan(&id, &fact.Owner.AgentID, &fact.Owner.UserID, &fact.Kind, &fact.Key, &fact.Text, &fact.Entities, &details,
		&fact.Importance, &fact.Pinned, &fact.Status, &fact.Origin, &replaces, &supersededBy, &fact.CreatedAt, &during, &identity,
		&fact.SetBy, &fact.Suspended, &restatedAt, &fact.Relations, &fact.Sources)
	fact.ID, fact.Replaces, fact.SupersededBy = factID(id), factID(replaces), factID(supersededBy)
	fact.Details, fact.CreatedAt, fact.RestatedAt = details, fact.CreatedAt.UTC(), restatedAt.Time.UTC()
	copy(fact.Identity[:], identity)
	if len(fact.Entities) == 0 {
		fact.Entities = nil
	}
	for _, period := range during {
		fact.Periods = append(fact.Periods, domain.Period{From: period.Lower.Time.UTC(), Until: period.Upper.Time.UTC()})
	}
	return fact, err
}

// toSave returns the arguments of saveFactSQL.
func toSave(tenant access.Tenant, fact domain.Fact, bank [16]byte, revision int64) pgx.StrictNamedArgs {
	during := periods{}
	for _, period := range fact.Periods {
		during = append(during, toRange(period))
	}
	fingerprint, loose, wording := fact.Fingerprint(), fact.Gist(), fact.Wording()
	return pgx.StrictNamedArgs{
		"tenant": tenant, "id": key(domain.Entity, fact.ID), "bank": bank, "revision": revision,
		"kind": fact.Kind, "key": fact.Key, "text": fact.Text, "entities": append([]string{}, fact.Entities...), "details": []byte(fact.Details),
		"relations":  fact.Relations,
		"importance": fact.Importance, "pinned": fact.Pinned, "standing": fact.Standing(), "status": fact.Status, "origin": fact.Origin,
		"replaces": optionalKey(fact.Replaces), "superseded_by": optionalKey(fact.SupersededBy),
		"created_at": fact.CreatedAt, "active_during": during,
		"fingerprint": fingerprint[:], "gist": loose[:], "identity": fact.Identity[:], "wording": wording[:], "terms": gist.TermsOf(fact.Text),
		"set_by": fact.SetBy, "restated_at": pgtype.Timestamptz{Time: fact.RestatedAt, Valid: !fact.RestatedAt.IsZero()},
	}
}

func toRange(period domain.Period) pgtype.Range[pgtype.Timestamptz] {
	during := pgtype.Range[pgtype.Timestamptz]{Lower: moment(period.From), LowerType: pgtype.Inclusive, UpperType: pgtype.Unbounded, Valid: true}
	if !period.Until.IsZero() {
		during.Upper, during.UpperType = moment(period.Until), pgtype.Exclusive
	}
	return during
}

func moment(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: true} }

// sourcesSQL is the table s for the arguments that withSources adds.
const sourcesSQL = `unnest(@chats::uuid[], @messages::uuid[], @seqs::bigint[]) WITH ORDINALITY AS s (chat_id, message_id, seq, position)`

func withSources(args pgx.NamedArgs, sources []domain.SourceMessage) pgx.NamedArgs {
	var (
		chats, messages [][16]byte
		seqs            []int64
	)
	for _, source := range sources {
		chats, messages = append(chats, key(chatEntity, source.ChatID)), append(messages, key(messageEntity, source.MessageID))
		seqs = append(seqs, source.Seq)
	}
	args["chats"], args["messages"], args["seqs"] = chats, messages, seqs
	return args
}

// key returns the stored form of an id. A malformed id becomes the nil UUID, which names nothing.
func key(entity entityid.Entity, id string) [16]byte {
	parsed, _ := entity.Parse(id)
	return parsed
}

func factKeys(ids []string) [][16]byte {
	keys := make([][16]byte, len(ids))
	for i, id := range ids {
		keys[i] = key(domain.Entity, id)
	}
	return keys
}

func optionalKey(id string) pgtype.UUID {
	return pgtype.UUID{Bytes: key(domain.Entity, id), Valid: id != ""}
}

func factID(stored pgtype.UUID) string {
	if !stored.Valid {
		return ""
	}
	return domain.Entity.Format(uuid.UUID(stored.Bytes))
}

func toDigest(row pgx.CollectableRow) (digest domain.Digest, err error) {
	var stored []byte
	err = row.Scan(&stored)
	copy(digest[:], stored)
	return digest, err
}
