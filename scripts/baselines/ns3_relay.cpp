// The relay workload on ns-3 in its fastest form: a star of point-to-point links with no IP stack.
// Each peer sends 4 frames a second to the server, which forwards each to 4 peers. Usage: PEERS SECONDS
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ns3/core-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>
#include <vector>

using namespace ns3;

constexpr uint64_t kRate = 4, kPeriodNs = 1'000'000'000 / kRate, kDelayNs = 15'000'000, kFanout = 4;
constexpr size_t kBytes = 62;
constexpr uint16_t kIpv4EtherType = 0x0800;

struct Link {
  Ptr<NetDevice> server, peer;
};

static std::vector<Link> links;
static uint64_t rounds, hops;

// SplitMix64, so that the targets do not depend on the order of events.
static uint64_t target(uint64_t id, uint64_t copy) {
  uint64_t z = (id * kFanout + copy + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return (z ^ (z >> 31)) % links.size();
}

static void transmit(const Ptr<NetDevice>& device, uint64_t id) {
  uint8_t bytes[kBytes] = {};
  std::memcpy(bytes, &id, sizeof id);
  device->Send(Create<Packet>(bytes, sizeof bytes), device->GetBroadcast(), kIpv4EtherType);
}

static void tick(uint64_t peer, uint64_t round) {
  transmit(links[peer].peer, round * links.size() + peer);
  if (round + 1 < rounds) Simulator::Schedule(NanoSeconds(kPeriodNs), tick, peer, round + 1);
}

static bool at_server(Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t, const Address&) {
  uint64_t id;
  packet->CopyData(reinterpret_cast<uint8_t*>(&id), sizeof id);
  ++hops;
  for (uint64_t copy = 0; copy < kFanout; ++copy) transmit(links[target(id, copy)].server, id);
  return true;
}

static bool at_peer(Ptr<NetDevice>, Ptr<const Packet>, uint16_t, const Address&) {
  ++hops;
  return true;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const uint64_t peers = std::strtoull(argv[1], nullptr, 10);
  rounds = std::strtoull(argv[2], nullptr, 10) * kRate;

  PointToPointHelper star;
  star.SetDeviceAttribute("DataRate", StringValue("1Gbps"));
  star.SetChannelAttribute("Delay", TimeValue(NanoSeconds(kDelayNs)));
  star.DisableFlowControl();
  auto server = CreateObject<Node>();
  for (uint64_t index = 0; index < peers; ++index) {
    auto peer = CreateObject<Node>();
    auto devices = star.Install(server, peer);
    devices.Get(0)->SetReceiveCallback(MakeCallback(at_server));
    devices.Get(1)->SetReceiveCallback(MakeCallback(at_peer));
    links.push_back({devices.Get(0), devices.Get(1)});
    Simulator::ScheduleWithContext(peer->GetId(), NanoSeconds(index * kPeriodNs / peers), tick, index, uint64_t{0});
  }
  Simulator::Run();
  std::printf("%lu\n", hops);
  std::fflush(stdout);
  std::_Exit(0);  // Tearing down is not part of the measurement.
}
