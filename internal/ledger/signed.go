package ledger

import "crypto/ed25519"

// registryPurpose keeps a registry's signature from serving as a seal or a manifest's.
const registryPurpose = "labctl set registry\n"

// SignRegistry returns key's signature of a registry's content.
func SignRegistry(key ed25519.PrivateKey, content []byte) string {
	return sign(key, registryPurpose, Digest(content))
}

// CheckRegistry accepts only the trusted key's signature of content. signer is the fingerprint that the file names.
func CheckRegistry(trusted ed25519.PublicKey, signer string, content []byte, signature string) error {
	return checkSignature(trusted, signer, registryPurpose, Digest(content), signature)
}
