package main

// #include "shell.h"
import "C"

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via"
)

const maxHostsFile = 16 << 20

// lists holds the addresses that programs have been given pointers to. They read
// them even after closing the NIC, so each list is made once and never freed.
var lists = struct {
	sync.Mutex
	byHosts map[string][]*C.VIP_NET_ADDRESS
}{byHosts: map[string][]*C.VIP_NET_ADDRESS{}}

// internAddresses returns the hosts' addresses in C's memory.
func internAddresses(hosts ...nic.Addr) []*C.VIP_NET_ADDRESS {
	lists.Lock()
	defer lists.Unlock()
	key := fmt.Sprint(hosts)
	if lists.byHosts[key] == nil {
		array := C.malloc(C.size_t(len(hosts)) * C.sizeof_word)
		list := unsafe.Slice((**C.VIP_NET_ADDRESS)(array), len(hosts))
		for i, host := range hosts {
			*asWord(&list[i]) = C.word(uintptr(C.malloc(C.sizeof_VIP_NET_ADDRESS + C.size_t(hostSize))))
			putAddress(list[i], via.Address{Host: host})
		}
		lists.byHosts[key] = list
	}
	return lists.byHosts[key]
}

//export goQuerySystemManagementInfo
func goQuerySystemManagementInfo(handle C.word, infoType C.VIP_ULONG, out *C.VIP_AUTODISCOVERY_LIST) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil || out == nil || infoType != C.VIP_SMI_AUTODISCOVERY {
		return invalid
	}
	hosts, err := n.Discover()
	if err == nil {
		*asWord(&out.ADAddrArray) = C.word(uintptr(unsafe.Pointer(&internAddresses(hosts...)[0])))
		out.NumAdAddrs = C.VIP_ULONG(len(hosts))
	}
	return code(err)
}

//export goNSInit
func goNSInit(handle C.word, hostsFile *C.char) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil {
		return invalid
	}
	var hosts []via.Host
	var err error
	if hostsFile != nil {
		if hosts, err = readHosts(C.GoString(hostsFile)); err != nil {
			warn(err.Error() + "\n  hint: give VipNSInit NULL, or a file with lines like \"02:00:00:00:00:01 n1\"")
			return C.VIP_ERROR_NAMESERVICE
		}
	}
	names, err := n.OpenNames(hosts...)
	if err == nil {
		n.names.Store(names)
	}
	return code(err)
}

func readHosts(path string) (hosts []via.Host, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxHostsFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxHostsFile {
		return nil, fmt.Errorf("%q is larger than %d bytes", path, maxHostsFile)
	}
	for i, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		addr, err := net.ParseMAC(words[0])
		if err != nil || len(addr) != hostSize || len(words) == 1 {
			return nil, fmt.Errorf("line %d of %q is not an Ethernet address and its names", i+1, path)
		}
		for _, name := range words[1:] {
			hosts = append(hosts, via.Host{Name: name, Addr: nic.Addr(addr)})
		}
	}
	return hosts, nil
}

// withNames calls use with a NIC's name service, if that has been started.
func withNames(handle C.word, use func(*openNIC, *via.NameService) error) C.VIP_RETURN {
	return nics.with(handle, func(n *openNIC) error {
		names := n.names.Load()
		if names == nil {
			return via.ErrNameService
		}
		return use(n, names)
	})
}

//export goNSGetHostByName
func goNSGetHostByName(handle C.word, name *C.char, out *C.VIP_NET_ADDRESS, index C.VIP_ULONG) C.VIP_RETURN {
	if name == nil || out == nil {
		return invalid
	}
	return withNames(handle, func(n *openNIC, names *via.NameService) error {
		addrs, err := names.Lookup(C.GoString(name))
		if err != nil && C.GoString(name) == "localhost" {
			addrs, err = []nic.Addr{n.Addr()}, nil
		}
		if err != nil {
			return err
		}
		if count(index) >= len(addrs) {
			return via.ErrNameService
		}
		putHost(out, addrs[index])
		return nil
	})
}

//export goNSGetHostByAddr
func goNSGetHostByAddr(handle C.word, address *C.VIP_NET_ADDRESS, out *C.char, length *C.VIP_ULONG) C.VIP_RETURN {
	host, ok := hostOf(address)
	if !ok || length == nil {
		return invalid
	}
	return withNames(handle, func(_ *openNIC, names *via.NameService) error {
		name, err := names.Name(host)
		if err != nil {
			return err
		}
		size := len(name) + 1
		if out == nil || count(*length) < size {
			*length = C.VIP_ULONG(size)
			return via.ErrInvalidParameter
		}
		copy(unsafe.Slice((*byte)(unsafe.Pointer(out)), size), name+"\x00")
		*length = C.VIP_ULONG(len(name))
		return nil
	})
}

//export goNSShutdown
func goNSShutdown(handle C.word) C.VIP_RETURN {
	return withNames(handle, func(n *openNIC, names *via.NameService) error {
		n.names.Store(nil)
		return names.Close()
	})
}
