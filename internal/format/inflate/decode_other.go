//go:build !amd64 || noasm

package inflate

func (*Reader) decodeMost(int) bool { return true }
