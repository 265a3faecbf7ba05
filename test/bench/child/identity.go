package child

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log"
	"net"
	"net/http"
	"time"
)

// Network holds all the addresses that the benchmark listens on or connects to.
const Network = "127.0.0.0/16"

func host(number int) net.IP { return net.IPv4(127, 0, byte(number/250), byte(1+number%250)) }

// Identity is the self-signed certificate that all processes of a run serve and trust.
type Identity struct {
	Certificate, Key []byte
	// Hosts is how many loopback addresses it names. The first is 127.0.0.1.
	Hosts int
}

// NewIdentity makes a P-256 certificate.
func NewIdentity(hosts int) (Identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Identity{}, err
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7)}
	for number := range hosts {
		template.IPAddresses = append(template.IPAddresses, host(number))
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Identity{}, err
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	return Identity{certificate, encoded, hosts}, err
}

// PEM returns the certificate and its key as one file.
func (i Identity) PEM() []byte {
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: i.Key})...)
}

// TLS returns a configuration for both serving and dialling.
func (i Identity) TLS() (*tls.Config, error) {
	key, err := x509.ParseECPrivateKey(i.Key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(i.Certificate)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{i.Certificate}, PrivateKey: key}}}, nil
}

// Listener is a free port on loopback.
type Listener struct {
	URL string

	socket net.Listener
	tls    *tls.Config
}

// Listen takes a port of the host with this number. Without a configuration it is for plain HTTP.
func Listen(number int, config *tls.Config) (*Listener, error) {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: host(number)})
	if err != nil {
		return nil, err
	}
	scheme := "https://"
	if config == nil {
		scheme = "http://"
	}
	return &Listener{URL: scheme + socket.Addr().String(), socket: socket, tls: config.Clone()}, nil
}

// Serve runs server in the background for the rest of the process's life.
func (l *Listener) Serve(server *http.Server) {
	go func() {
		server.TLSConfig = l.tls
		if l.tls == nil {
			log.Fatal(server.Serve(l.socket))
		}
		log.Fatal(server.ServeTLS(l.socket, "", ""))
	}()
}
