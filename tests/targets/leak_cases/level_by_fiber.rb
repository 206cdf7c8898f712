# After a report on Ruby's logger: a level is kept for each Fiber, and its key keeps the Fiber's dead Thread.
class QuietLog
  def initialize
    @levels = {}.compare_by_identity
  end

  def with_level(level)
    previous = @levels[Fiber.current]
    @levels[Fiber.current] = level # @cause
    yield
  ensure
    @levels[Fiber.current] = previous
  end
end

LOG = QuietLog.new
count = 0
loop do
  Thread.new { LOG.with_level(:error) { Thread.current[:probe] = "SELECT 1 " * 50 } }.join
  (puts "ready"; $stdout.flush) if (count += 1) == 10
  sleep 0.05
end
