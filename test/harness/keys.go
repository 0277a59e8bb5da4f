package harness

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Tenant is a tenant and its tenant key.
type Tenant struct{ Name, Key string }

// NewTenant makes a tenant that no other test has.
func (s *System) NewTenant(t testing.TB) Tenant {
	t.Helper()
	name := "tenant-" + strings.ToLower(rand.Text())
	return Tenant{Name: name, Key: s.mint(t, s.AdminKey, keyRequest{Tenant: name})}
}

// BoundKey mints a key that is fixed to an agent, a user or both. Either may be empty.
func (s *System) BoundKey(t testing.TB, tenant Tenant, agentID, userID string) string {
	t.Helper()
	return s.mint(t, tenant.Key, keyRequest{AgentID: agentID, UserID: userID})
}

type keyRequest struct {
	Tenant  string `json:"tenant,omitempty"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
}

func (s *System) mint(t testing.TB, key string, in keyRequest) string {
	t.Helper()
	body, err := json.Marshal(in)
	require.NoError(t, err)
	status, reply := s.Send(t, key, http.MethodPost, "/v1/keys", body)
	require.Equal(t, http.StatusCreated, status, "%s", reply)
	var minted struct{ Key string }
	require.NoError(t, json.Unmarshal(reply, &minted))
	return minted.Key
}

// Send makes one request, for what pkg/client cannot express. The key and the JSON body may be empty.
func (s *System) Send(t testing.TB, key, method, path string, body []byte) (status int, reply []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, bytes.NewReader(body))
	require.NoError(t, err)
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, reply
}
