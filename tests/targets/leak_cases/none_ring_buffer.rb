# Not a leak, though reported as one of error trackers: the last 1,000 breadcrumbs, so every entry is always new.
class Breadcrumbs
  def initialize(size)
    @size = size
    @ring = []
    @written = 0
  end

  def record(crumb)
    @ring[@written % @size] = crumb
    @written += 1
  end
end

CRUMBS = Breadcrumbs.new(1_000)
count = 0
loop do
  4.times { |i| CRUMBS.record({ category: "sql", message: "query #{count}-#{i} " * 10 }) }
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
