module github.com/threadkeep/threadkeep/test

go 1.26.0

replace github.com/threadkeep/threadkeep => ../

require github.com/threadkeep/threadkeep v0.0.0
