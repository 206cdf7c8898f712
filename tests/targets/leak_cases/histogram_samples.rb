# After reports on metrics clients: a summary keeps every observation. They are Integers, so no object is kept.
class Summary
  def initialize
    @samples = []
    @sum = 0
  end

  def observe(microseconds)
    @sum += microseconds
    @samples.push(microseconds) # @cause
  end
end

REGISTRY = { request_time: Summary.new }.freeze
count = 0
loop do
  20.times { REGISTRY[:request_time].observe(rand(50_000)) }
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
