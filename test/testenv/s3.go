package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/wait"
)

const (
	bucketName = "threadkeep-test"
	region     = "us-east-1"
)

// Bucket is one test's part of an S3 bucket.
type Bucket struct {
	// URL is for ARCHIVE_URL and blob.OpenBucket.
	URL string
	// Endpoint is the server that URL names.
	Endpoint string
	// Env holds the credentials, for another process.
	Env map[string]string
}

var s3Server = sync.OnceValues(func() (Bucket, error) {
	address, err := sharedServer("TEST_S3_URL", seaweedFSInDocker, startSeaweedFS)
	if err != nil {
		return Bucket{}, err
	}
	server, err := url.Parse(address)
	if err != nil {
		return Bucket{}, errors.New("TEST_S3_URL must look like http://key:secret@host:port")
	}
	key := server.User.Username()
	secret, _ := server.User.Password()
	bucket := Bucket{Endpoint: server.Scheme + "://" + server.Host, Env: map[string]string{
		"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "", "AWS_EC2_METADATA_DISABLED": "true",
	}}
	for name, value := range bucket.Env {
		if err := os.Setenv(name, value); err != nil {
			return Bucket{}, err
		}
	}
	return bucket, awaitBucket(s3.New(s3.Options{
		Region: region, BaseEndpoint: &bucket.Endpoint, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
	}))
})

// S3 returns an empty prefix of a real bucket. It puts the credentials into this process's
// environment, where the AWS library looks for them.
func S3(t testing.TB) Bucket {
	t.Helper()
	bucket, err := s3Server()
	require.NoError(t, err)
	query := url.Values{"endpoint": {bucket.Endpoint}, "region": {region}, "use_path_style": {"true"}, "prefix": {rand.Text() + "/"}}
	bucket.URL = "s3://" + bucketName + "?" + query.Encode()
	return bucket
}

// awaitBucket returns once the bucket has taken two writes. A new SeaweedFS answers before it can
// store, and after its first write it holds the next for over ten seconds while it "warms up".
func awaitBucket(client *s3.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for written := 0; written < 2; {
		_, created := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(bucketName)})
		_, err := client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: aws.String(bucketName), Key: aws.String("ready"), Body: strings.NewReader("ready"),
		})
		if err == nil {
			written++
			continue
		}
		if wait.For(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("prepare the bucket %s: %w", bucketName, errors.Join(created, err))
		}
	}
	return nil
}
