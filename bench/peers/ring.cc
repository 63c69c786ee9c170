// ring HOSTS LOSS MILLISECONDS
//
// Simulates in ns-3 a star of hosts, each streaming over TCP to the next. As in
// vianet's count, a frame is one that reached its host, be it data or an
// acknowledgement. Building the network is not timed.
#include <ns3/applications-module.h>
#include <ns3/config.h>
#include <ns3/internet-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>
#include <ns3/pointer.h>
#include <ns3/string.h>
#include <ns3/uinteger.h>

#include "clock.h"

using namespace ns3;

static long frames;

static void Count(Ptr<const Packet>) { frames++; }

// Plug joins a host to the router, and returns the host's address.
static Ipv4Address Plug(Ptr<Node> host, Ptr<Node> router, Ipv4AddressHelper &subnets, double loss) {
  PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", StringValue("1Gbps"));
  link.SetChannelAttribute("Delay", StringValue("5us"));
  link.DisableFlowControl();  // ns-3 is fastest with no queueing discipline
  NetDeviceContainer ends = link.Install(host, router);

  auto errors = CreateObject<RateErrorModel>();
  errors->SetUnit(RateErrorModel::ERROR_UNIT_PACKET);
  errors->SetRate(loss);
  ends.Get(0)->SetAttribute("ReceiveErrorModel", PointerValue(errors));
  ends.Get(0)->TraceConnectWithoutContext("MacRx", MakeCallback(Count));

  Ipv4InterfaceContainer interfaces = subnets.Assign(ends);
  subnets.NewNetwork();
  Ipv4StaticRoutingHelper().GetStaticRouting(host->GetObject<Ipv4>())->SetDefaultRoute(interfaces.GetAddress(1), 1);
  return interfaces.GetAddress(0);
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  // With the default timers, the flows would idle for a second after a loss.
  Config::SetDefault("ns3::TcpSocketBase::MinRto", StringValue("5ms"));
  Config::SetDefault("ns3::TcpSocket::DelAckTimeout", StringValue("1ms"));
  Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(1448));

  NodeContainer router(1), hosts(atoi(argv[1]));
  InternetStackHelper internet;
  internet.SetIpv6StackInstall(false);
  internet.SetRoutingHelper(Ipv4StaticRoutingHelper());
  internet.Install(NodeContainer(router, hosts));

  const char *tcp = "ns3::TcpSocketFactory";
  Ipv4AddressHelper subnets("10.0.0.0", "255.255.255.252");
  std::vector<InetSocketAddress> sinks;
  for (uint32_t i = 0; i < hosts.GetN(); i++) sinks.emplace_back(Plug(hosts.Get(i), router.Get(0), subnets, atof(argv[2])), 9);
  for (uint32_t i = 0; i < hosts.GetN(); i++) {
    PacketSinkHelper(tcp, sinks[i]).Install(hosts.Get(i));
    BulkSendHelper source(tcp, sinks[(i + 1) % sinks.size()]);
    source.SetAttribute("SendSize", UintegerValue(65536));
    source.Install(hosts.Get(i));
  }

  Simulator::Stop(MilliSeconds(atoi(argv[3])));
  double began = now();
  Simulator::Run();
  printf("{\"frames\": %ld, \"seconds\": %f}\n", frames, now() - began);
  Simulator::Destroy();
}
