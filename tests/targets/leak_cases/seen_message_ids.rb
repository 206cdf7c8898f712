# After reports on consumers that drop duplicates: a Set has the id of every message that ever came.
require "securerandom"
require "set"

class Deduplicator
  def initialize
    @seen = Set.new
  end

  def first_time?(id)
    @seen.add?(id) # @cause
  end
end

$deduplicator = Deduplicator.new
count = 0
loop do
  2.times { $deduplicator.first_time?(SecureRandom.uuid) }
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
