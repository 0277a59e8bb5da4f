package transferstore

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// importAttempts bounds the retries of a batch that raced with another writer of the same chats.
const importAttempts = 5

// Import implements domain.ITransferGateway. However many chats a batch holds,
// it reads what exists in a few statements, decides in Go, and writes each table once.
func (g *Gateway) Import(ctx context.Context, tenant access.Tenant, chats []domain.ImportedChat) (domain.ImportReport, error) {
	for attempt := 1; ; attempt++ {
		// Minted outside the transaction, since a new month's partition needs a connection of its own.
		ids := make([][16]byte, len(chats))
		for i := range ids {
			ids[i] = chatsql.NewKey()
			if err := g.partitions.EnsureFor(ctx, ids[i]); err != nil {
				return domain.ImportReport{}, err
			}
		}
		var plan *importPlan
		err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, chatsql.IndexPlansSQL+`, set_config('threadkeep.bulk', 'on', true)`); err != nil {
				return err
			}
			targets, err := findTargets(ctx, tx, tenant, chats, ids)
			if err != nil {
				return err
			}
			if plan, err = planImport(tenant, chats, targets); err != nil {
				return err
			}
			if err := plan.write(ctx, tx); err != nil {
				return err
			}
			if err := plan.settleTrees(ctx, tx); err != nil {
				return err
			}
			if err := tx.SendBatch(ctx, &plan.files).Close(); err != nil {
				return err
			}
			return plan.settleNotes(ctx, tx)
		})
		if err == nil {
			for tree, placed := range plan.placed {
				*tree = placed
			}
			return plan.report, nil
		}
		if !postgres.HasState(err, postgres.UniqueViolation, postgres.Deadlock) || attempt == importAttempts {
			return domain.ImportReport{}, err
		}
	}
}

// findTargetsSQL gives each chat record the chat that it names here, if any, and whether such a chat was deleted.
// A deleted chat comes back into one that was created with its external id, but not into one from another file.
//
// Asking for an order of users holds the planner to the index of external ids. With statistics from when
// the table was small, it may otherwise read all of the tenant's chats for each record.
const findTargetsSQL = `
	SELECT coalesce(
	           (SELECT id FROM chat WHERE tenant = $7 AND id = r.id AND (agent_id || '', user_id || '') = (r.agent_id, r.user_id)),
	           (SELECT id FROM chat c
	            WHERE tenant = $7 AND external_hash = r.external_hash AND agent_id = r.agent_id AND user_id BETWEEN r.user_id AND r.user_id
	              AND NOT (deleted.by_id AND (SELECT bool_or(NOT alias) AND NOT bool_or(origin_hash = r.id_hash)
	                                          FROM chat_origin WHERE tenant = $7 AND chat_id = c.id))
	            ORDER BY user_id LIMIT 1),
	           (SELECT o.chat_id FROM chat_origin o
	            WHERE tenant = $7 AND o.origin_hash = ANY (ARRAY[r.origin_hash, r.id_hash])
	              AND (SELECT (agent_id, user_id) = (r.agent_id, r.user_id) FROM chat WHERE tenant = $7 AND id = o.chat_id)
	            LIMIT 1)),
	       deleted.by_any
	FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bytea[])
	         AS r (id, agent_id, user_id, external_hash, origin_hash, id_hash),
	LATERAL (
		SELECT count(*) > 0 AS by_any, count(*) FILTER (WHERE d.external_hash = r.id_hash) > 0 AS by_id FROM deleted_chat d
		WHERE tenant = $7 AND d.user_hash = sha256(convert_to(r.user_id, 'UTF8')) AND d.agent_hash = sha256(convert_to(r.agent_id, 'UTF8'))
		  AND d.external_hash = ANY (ARRAY[r.external_hash, r.origin_hash, r.id_hash])
	) deleted`

// findTargets returns a target for each record, or nil where the chat was
// deleted. Records of one chat share a target, and a chat that exists is locked.
func findTargets(ctx context.Context, tx pgx.Tx, tenant access.Tenant, chats []domain.ImportedChat, newIDs [][16]byte) ([]*importTarget, error) {
	var (
		ids                          [][16]byte
		agents, users                []string
		externals, origins, idHashes [][]byte
	)
	for _, chat := range chats {
		r := chat.Record
		ids, agents, users = append(ids, chatsql.Key(chatsql.ChatEntity, r.ID)), append(agents, r.AgentID), append(users, r.UserID)
		externals, origins = append(externals, chatsql.Hash(r.ExternalID)), append(origins, r.OriginHash)
		idHashes = append(idHashes, domain.OriginHash(r.ID))
	}
	rows, _ := tx.Query(ctx, findTargetsSQL, ids, agents, users, externals, origins, idHashes, tenant)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID      *[16]byte
		Deleted bool
	}])
	if err != nil {
		return nil, err
	}

	targets := make([]*importTarget, len(chats))
	existing, fresh := map[[16]byte]*importTarget{}, map[[4]string]*importTarget{}
	for i, match := range found {
		r := chats[i].Record
		identity := [4]string{r.AgentID, r.UserID, r.ExternalID}
		if r.ExternalID == "" {
			identity[3] = string(chatsql.OrHash(r.OriginHash, idHashes[i]))
		}
		switch {
		case match.ID != nil:
			if existing[*match.ID] == nil {
				existing[*match.ID] = newTarget(*match.ID, r)
			}
			targets[i] = existing[*match.ID]
		case !match.Deleted:
			if fresh[identity] == nil {
				fresh[identity] = newTarget(newIDs[i], r)
				fresh[identity].fresh = true
			}
			targets[i] = fresh[identity]
		}
	}
	if len(existing) == 0 {
		return targets, nil
	}
	if err := loadTargets(ctx, tx, tenant, existing, chats, targets); err != nil {
		return nil, err
	}
	for i, target := range targets {
		// It was deleted while this import waited for its lock.
		if target != nil && !target.fresh && !target.locked {
			targets[i] = nil
		}
	}
	return targets, nil
}

// loadTargets locks the chats that exist, and then reads what they know of the entries.
func loadTargets(ctx context.Context, tx pgx.Tx, tenant access.Tenant, existing map[[16]byte]*importTarget, chats []domain.ImportedChat, targets []*importTarget) error {
	const (
		lockSQL = `
			SELECT id, last_seq, cleared_seq, revision, archived_at IS NOT NULL, coalesce(head_seq, last_seq), head_behind, updated_at FROM chat
			WHERE tenant = $2 AND id = ANY ($1)
			ORDER BY id
			FOR NO KEY UPDATE`
		keysSQL = `
			SELECT k.chat_id, k.external_hash, k.message_id, k.seq, k.content_hash
			FROM unnest($1::uuid[], $2::bytea[]) AS wanted (chat_id, external_hash),
			LATERAL (SELECT * FROM message_key WHERE tenant = $3 AND chat_id = wanted.chat_id AND external_hash = wanted.external_hash LIMIT 1) k`
		seqsSQL = `
			SELECT wanted.chat_id, wanted.id, m.seq
			FROM unnest($1::uuid[], $2::uuid[]) AS wanted (chat_id, id),
			LATERAL (SELECT seq FROM message WHERE tenant = $3 AND id BETWEEN wanted.id AND wanted.id AND chat_id = wanted.chat_id ORDER BY id LIMIT 1) m`
		deletedSQL  = `SELECT chat_id, message_id, seq, imported FROM deleted_message WHERE tenant = $2 AND chat_id = ANY ($1)`
		replacedSQL = `SELECT DISTINCT chat_id FROM message_change WHERE tenant = $2 AND chat_id = ANY ($1) AND op = 'replaced'`
	)
	var wanted, own keyRows
	returning := map[[16]byte]bool{}
	for i, target := range targets {
		if target == nil || target.fresh {
			continue
		}
		for _, entry := range chats[i].Entries {
			for _, name := range keysOf(entry) {
				wanted.add(target.id, name, storedKey{})
			}
			if entry.Reference || target.made(chats[i].Record) {
				own.add(target.id, nil, storedKey{messageID: chatsql.Key(chatsql.MessageEntity, entry.Message.ID)})
			} else if entry.OriginHash != nil && !bytes.Equal(entry.OriginHash, domain.OriginHash(entry.Message.ID)) {
				// It was not first stored where the file is from, so that may have been here.
				returning[target.id] = true
			}
		}
	}
	var (
		ids       = slices.Collect(maps.Keys(existing))
		batch     pgx.Batch
		id        [16]byte
		state     chatState
		name      []byte
		known     storedKey
		imported  bool
		updatedAt time.Time
	)
	batch.Queue(lockSQL, ids, tenant).Query(postgres.ForEach(func() {
		existing[id].chatState, existing[id].before, existing[id].locked = state, state, true
		existing[id].updatedAt = updatedAt
	}, &id, &state.lastSeq, &state.clearedSeq, &state.revision, &state.archived, &state.head, &state.headBehind, &updatedAt))
	for id := range returning {
		batch.Queue(keyOwnIDsSQL, chatsql.ChatArgs(tenant, id))
	}
	batch.Queue(seqsSQL, own.chatIDs, own.messageIDs, tenant).Query(postgres.ForEach(func() {
		existing[id].seqs[known.messageID] = known.seq
	}, &id, &known.messageID, &known.seq))
	batch.Queue(keysSQL, wanted.chatIDs, wanted.names, tenant).Query(postgres.ForEach(func() {
		existing[id].keys[string(name)] = known
	}, &id, &name, &known.messageID, &known.seq, &known.content))
	batch.Queue(deletedSQL, ids, tenant).Query(postgres.ForEach(func() {
		existing[id].deleted[known.seq], existing[id].seqs[known.messageID] = true, known.seq
		existing[id].edited = existing[id].edited || !imported
	}, &id, &known.messageID, &known.seq, &imported))
	batch.Queue(replacedSQL, ids, tenant).Query(postgres.ForEach(func() { existing[id].edited = true }, &id))
	return tx.SendBatch(ctx, &batch).Close()
}
