package api

import (
	"context"
	"net/http"

	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (s *server) poolRoutes() {
	const tag = "Pools"

	route(s, op{
		ID: "list-pools", Method: http.MethodGet, Path: "/v1/pools", Role: wire.Administrator,
		Tag: tag, Summary: "List the pools",
	}, func(ctx context.Context, in *paging.Page) (*reply[wire.List[wire.Pool]], error) {
		return answer(s.Service.Pools(ctx, *in))
	})

	route(s, op{
		ID: "get-pool", Method: http.MethodGet, Path: poolPath, Role: wire.Administrator,
		Tag: tag, Summary: "Get a pool",
	}, func(ctx context.Context, in *InPool) (*reply[wire.Pool], error) {
		return answer(s.Service.Pool(ctx, in.Pool))
	})

	route(s, op{
		ID: "put-pool", Method: http.MethodPut, Path: poolPath, Role: wire.Administrator,
		Tag: tag, Summary: "Create (201) or replace a pool",
	}, func(ctx context.Context, in *struct {
		InPool
		QueryReason
		Body *wire.Pool
	}) (*written[wire.Pool], error) {
		return saved(s.Service.PutPool(ctx, author(ctx, in.Reason), in.Pool, orZero(in.Body)))
	})

	route(s, op{
		ID: "patch-pool", Method: http.MethodPatch, Path: poolPath, Role: wire.Administrator,
		Tag: tag, Summary: "Change some of a pool's fields",
	}, func(ctx context.Context, in *struct {
		InPool
		QueryReason
		MergePatch
	}) (*reply[wire.Pool], error) {
		return answer(s.Service.PatchPool(ctx, author(ctx, in.Reason), in.Pool, patcher[wire.Pool](s, in.MergePatch)))
	})

	route(s, op{
		ID: "delete-pool", Method: http.MethodDelete, Path: poolPath, Role: wire.Administrator,
		Tag: tag, Summary: "Delete a pool that has no tenants",
	}, func(ctx context.Context, in *struct {
		InPool
		QueryReason
	}) (*empty, error) {
		return nil, s.Service.DeletePool(ctx, author(ctx, in.Reason), in.Pool)
	})

	route(s, op{
		ID: "suspend-pool", Method: http.MethodPost, Path: poolPath + "/suspend", Role: wire.Administrator,
		Tag: tag, Summary: "Stop anything of a pool from starting",
	}, func(ctx context.Context, in *struct {
		InPool
		BodyReason
	}) (*reply[wire.Pool], error) {
		return answer(s.Service.SuspendPool(ctx, author(ctx, in.reason()), in.Pool))
	})

	route(s, op{
		ID: "resume-pool", Method: http.MethodPost, Path: poolPath + "/resume", Role: wire.Administrator,
		Tag: tag, Summary: "End a pool's suspension",
	}, func(ctx context.Context, in *struct {
		InPool
		Body wire.Resumption
	}) (*reply[wire.Pool], error) {
		return answer(s.Service.ResumePool(ctx, author(ctx, in.Body.Reason), in.Pool, in.Body.Backlog))
	})
}
