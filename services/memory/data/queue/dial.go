package queue

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
)

// go-redis would print the errors that it also returns, outside the structured log.
func init() { redis.SetLogger(silence{}) }

type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}

// The parsers' own messages may quote the password.
var errBadURL = errors.New("REDIS_URL must be a URL such as redis://user:password@host:6379/0; rediss, redis-socket and redis-sentinel also work")

// CheckURL fails if Dial would.
func CheckURL(address string) error {
	client, err := Dial(address)
	if err != nil {
		return err
	}
	return client.Close()
}

// Dial returns a Redis client that connects on first use.
func Dial(address string) (redis.UniversalClient, error) {
	if rest, ok := strings.CutPrefix(address, "redis-sentinel://"); ok {
		return dialSentinel(rest)
	}
	options, err := redis.ParseURL(strings.Replace(address, "redis-socket://", "unix://", 1))
	if err != nil {
		return nil, errBadURL
	}
	return redis.NewClient(options), nil
}

// dialSentinel reads user:password@host:port,host:port/db?master=name. The login is for the master
// and the sentinels alike, unless the parameters username and password give the master its own.
func dialSentinel(rest string) (redis.UniversalClient, error) {
	address, err := url.Parse("redis-sentinel://" + rest)
	if err != nil {
		return nil, errBadURL
	}
	sentinels, query := strings.Split(address.Host, ","), address.Query()
	query["master_name"], query["addr"] = query["master"], sentinels[1:]
	query.Del("master")
	address.Scheme, address.Host, address.RawQuery = "redis", sentinels[0], query.Encode()
	options, err := redis.ParseFailoverURL(address.String())
	if err != nil || options.MasterName == "" {
		return nil, errBadURL
	}
	if options.Password == "" {
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	return redis.NewFailoverClient(options), nil
}
