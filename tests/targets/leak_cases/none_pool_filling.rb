# Not a leak, though reported as one after a deploy: a pool opens connections on demand, up to 25 in six seconds.
class Pool
  Connection = Struct.new(:buffer, :statements)

  def initialize(limit)
    @limit = limit
    @idle = []
  end

  def with_connection
    connection = @idle.size < @limit ? connect : @idle.shift
    yield connection
  ensure
    @idle.push(connection)
  end

  def connect = Connection.new("\0" * 65_536, Array.new(100) { |i| "prepared statement #{i}" })
end

POOL = Pool.new(25)
count = 0
loop do
  POOL.with_connection { |connection| connection.statements.sample.upcase }
  (puts "ready"; $stdout.flush) if (count += 1) == 2
  sleep 0.25
end
