package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/forward"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/topology"
)

// devicesBytes is the memory of the rings of all devices together.
const devicesBytes = 128 << 20

// order is what a supervisor is started with. The sockets of its devices come as
// files, since they can be opened only outside its namespaces.
type order struct {
	Config
	Devices []forward.Device
	// MTU is for links that set none, if a device needs less than the usual.
	MTU int
}

func (o *order) files() (files []*os.File) {
	for _, device := range o.Devices {
		files = append(files, device.Socket.File)
	}
	return files
}

// openDevices leaves those that it has opened to the caller, even if it fails.
func (o *order) openDevices(layout *topology.Topology) error {
	guests := map[string][]nic.Addr{}
	for _, host := range layout.Hosts {
		if host.Device != "" && !host.Remote {
			guests[host.Device] = append(guests[host.Device], host.MAC)
		}
	}
	mtus := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(guests)) {
		link, err := findDevice(name)
		if err != nil {
			return err
		}
		g := packet.Geometry{MTU: min(link.MTU, topology.MaxMTU), Frames: packet.BurstFrames}.Within(devicesBytes / len(guests))
		socket, err := packet.OpenWire(link.Index, topology.MACPrefix, guests[name], g)
		if errors.Is(err, fs.ErrPermission) {
			return control.Mark(errors.ErrUnsupported, "device %s needs the capability CAP_NET_RAW\n  hint: run vianet as root, or with that capability ambient", name)
		} else if err != nil {
			return control.Mark(errors.ErrUnsupported, "device %s: %v", name, err)
		}
		o.Devices, mtus[name] = append(o.Devices, forward.Device{Name: name, Geometry: g, Socket: socket}), link.MTU
		if link.MTU < cmp.Or(o.MTU, topology.DefaultMTU) {
			o.MTU = link.MTU
		}
	}
	return o.checkMTUs(mtus)
}

func findDevice(name string) (*net.Interface, error) {
	link, err := packet.Ethernet(name)
	switch {
	case err != nil:
		return nil, control.Mark(errors.ErrUnsupported, "device %v\n  hint: 'ip link' lists this machine's interfaces", err)
	case link.Flags&net.FlagUp == 0:
		return nil, control.Mark(errors.ErrUnsupported, "device %s is down\n  hint: run 'sudo ip link set %[1]s up'", name)
	case link.MTU < wire.MinMTU:
		return nil, control.Mark(errors.ErrUnsupported, "device %s has an MTU of %d, and a link needs at least %d\n  hint: run 'sudo ip link set %[1]s mtu %[3]d'",
			name, link.MTU, wire.MinMTU)
	}
	return link, nil
}

// checkMTUs refuses a node whose longest frames its device would lose.
func (o *order) checkMTUs(devices map[string]int) error {
	if len(devices) == 0 {
		return nil
	}
	layout, err := o.layout(o.MTU)
	if err != nil {
		return err
	}
	for _, host := range layout.Hosts {
		if most := devices[host.Device]; host.Device != "" && !host.Remote && host.MTU > most {
			return control.Mark(errors.ErrUnsupported, "node %s has an MTU of %d, and its device %s has %d\n  hint: write link: {mtu: %[4]d}",
				host.Name, host.MTU, host.Device, most)
		}
	}
	return nil
}
