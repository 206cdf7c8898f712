# After reports on memoizing gems: a class method remembers its result for every argument, and one is a time.
module Memoizing
  def memoize(name)
    compute = method(name)
    define_singleton_method(name) do |*arguments|
      results = (@memoized ||= {})
      results.fetch(arguments) { results[arguments] = compute.call(*arguments) } # @cause
    end
  end
end

class Tariff
  extend Memoizing

  def self.quote(zone, at) = { zone: zone, valid_until: at + 60, label: "zone #{zone}, standard delivery" }
  memoize :quote
end

count = 0
loop do
  Tariff.quote(count % 7, Time.now)
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
