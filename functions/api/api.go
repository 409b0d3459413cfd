// Package api is the REST API. It decodes requests, checks who may make them,
// calls the packages control and report, and encodes what they answer.
package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// DefaultRateLimit is how many requests a second each key may make.
const DefaultRateLimit = 100

// Config is what the API needs.
type Config struct {
	Service *control.Service
	// AdminKey and AdminEmails say who is an administrator.
	AdminKey    string
	AdminEmails []string
	// URL is the API's own address, and the audience of ID tokens.
	URL string
	// IDTokens may be nil, and then only keys are accepted.
	IDTokens access.IDTokenVerifier
	// Publish sends the events of an attempt that a worker has ended. What it
	// does not send, the sweep will.
	Publish lifecycle.PublishEvents
	// RateLimit is requests a second for each key and identity, on each
	// instance. Zero means DefaultRateLimit. Administrators have no limit.
	RateLimit float64
	// Budget is the memory that requests share. Nil means one of their own.
	Budget *budget.Budget
}

// Authenticator recognises the same callers as the API does.
func (c Config) Authenticator() *access.Authenticator {
	return &access.Authenticator{
		Store: c.Service.Store, AdminKey: c.AdminKey, AdminEmails: c.AdminEmails, IDTokens: c.IDTokens, Audience: c.URL,
	}
}

type server struct {
	Config
	mux     *http.ServeMux
	api     huma.API
	auth    *access.Authenticator
	limiter *limiter
}

// New returns the handler of everything under /v1/.
func New(config Config) http.Handler {
	config.Budget = cmp.Or(config.Budget, budget.New())
	s := &server{
		Config: config, mux: http.NewServeMux(), auth: config.Authenticator(),
		limiter: newLimiter(cmp.Or(config.RateLimit, DefaultRateLimit)),
	}
	s.api = jsonOnly{humago.New(s.mux, humaConfig(config.URL))}
	s.serviceRoutes()
	s.poolRoutes()
	s.tenantRoutes()
	s.keyRoutes()
	s.triggerRoutes()
	s.operatorRoutes()
	s.jobRoutes()
	s.callbackRoutes()
	s.historyRoutes()
	s.reportRoutes()
	refuseZeroDurations(s.api.OpenAPI().Components.Schemas)
	s.serveOpenAPI()
	s.mux.HandleFunc("/", s.noRoute)
	return s.mux
}

func humaConfig(url string) huma.Config {
	config := huma.DefaultConfig("Fairlane", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.Transformers = []huma.Transformer{restateProblem}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{securityScheme: {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[wire.Problem]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[span.Duration](), reflect.TypeFor[durationSchema]())
	if url != "" {
		config.Servers = []*huma.Server{{URL: url}}
	}
	return config
}

// serveOpenAPI stands in for huma's own handler, whose cache is not safe for
// concurrent requests.
func (s *server) serveOpenAPI() {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.api.OpenAPI()) })
	s.mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, r *http.Request) {
		text, err := document()
		if err != nil {
			writeProblem(w, problemFor(r.Context(), err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	})
}

// noRoute answers in JSON where the mux would in plain text.
func (s *server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, newProblem(http.StatusNotFound, "there is no such route: /v1/openapi.json lists them all"))
		return
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	writeProblem(w, newProblem(http.StatusMethodNotAllowed, "this path takes "+methods))
}
