package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/catalog"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/gatewaytest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	gatewaytest.RunCatalog(t, func(t *testing.T) domain.ICatalogGateway {
		db, err := postgres.Open(testenv.MemoryDatabase(t).URL, migrations.Memory)
		require.NoError(t, err)
		t.Cleanup(db.Close)
		return catalog.New(db)
	})
}
