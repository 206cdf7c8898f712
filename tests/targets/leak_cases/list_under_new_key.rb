# A Hash of lists gains one key some time after the start, and only that key's list grows.
class Bus
  def initialize
    @subscribers = Hash.new { |lists, topic| lists[topic] = [] }
  end

  def subscribe(topic, &block)
    @subscribers[topic] << block # @cause
  end
end

BUS = Bus.new
BUS.subscribe("boot") {}
puts "ready"
$stdout.flush
sleep 3
loop do
  request = "request " * 100
  BUS.subscribe("audit") { request }
  sleep 0.02
end
