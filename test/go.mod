module github.com/threadkeep/threadkeep/test

go 1.26.0

replace github.com/threadkeep/threadkeep => ../

require github.com/threadkeep/threadkeep v0.0.0

require (
	github.com/chromedp/cdproto v0.161.4 // indirect
	github.com/chromedp/chromedp v0.24.8 // indirect
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
)
