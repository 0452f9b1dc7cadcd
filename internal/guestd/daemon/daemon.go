//go:build linux

// Package daemon runs the parts of labctl-guest that a guest's roles call for.
package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/plant"
	"labctl.invalid/labctl.git/internal/guestd/sensor"
	"labctl.invalid/labctl.git/internal/guestd/sink"
)

// Run serves as a configuration file says, until ctx ends or a part fails.
func Run(ctx context.Context, configPath string) error {
	data, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	var config guest.Config
	if err := json.Unmarshal(data, &config); err != nil {
		return fmt.Errorf("reading %s: %w", configPath, err)
	}
	shipper := sensor.NewShipper(config.Intake, config.Token, config.Hosts)
	report := shipper.Report

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { shipper.Run(ctx); return nil })
	if config.Sink != "" {
		parts.Go(func() error { return serve(ctx, config.Sink, sink.Handler(report)) })
		parts.Go(func() error { return sensor.WatchFlows(ctx, report) })
		parts.Go(func() error { return sensor.Follow(ctx, guest.DNSLog, sensor.DNSEvent, report) })
	}
	if config.Samba {
		parts.Go(func() error { return sensor.Follow(ctx, guest.SambaLog, sensor.SambaEvent, report) })
	}
	if config.PLC != nil {
		plc := plant.NewPLC(config.PLC, report)
		if config.PLC.OPCUA {
			listener, err := net.Listen("tcp", ":"+plant.OPCUAPort)
			if err != nil {
				return err
			}
			parts.Go(func() error { return plc.ServeOPCUA(ctx, listener) })
		}
		parts.Go(func() error { return plc.Run(ctx, ":"+plant.Port) })
		parts.Go(func() error { return serve(ctx, guest.TankAddress, plc) })
	}
	if config.HMI != "" {
		hmi := plant.NewHMI(config.HMI, config.Shown, report)
		parts.Go(func() error { hmi.Run(ctx, time.Second); return nil })
		parts.Go(func() error { return serve(ctx, ":"+guest.HMIPort, hmi) })
	}
	if config.Audit {
		parts.Go(func() error { return sensor.WatchAudit(ctx, notifyReady, report) })
	} else {
		parts.Go(func() error { return sensor.WatchProbes(ctx, guest.ProbeInbox, report) })
		notifyReady()
	}
	return parts.Wait()
}

func serve(ctx context.Context, address string, handler http.Handler) error {
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

// notifyReady tells systemd that the service has started.
func notifyReady() {
	conn, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET"))
	if err == nil {
		defer conn.Close()
		_, err = conn.Write([]byte("READY=1"))
	}
	if err != nil {
		log.Printf("notifying systemd: %v", err)
	}
}
