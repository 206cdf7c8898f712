# After a report on an HTTP/2 client: a connection that a local variable holds never forgets its closed streams.
class Connection
  Stream = Struct.new(:id, :state, :on_close)

  def initialize
    @streams = {}
    @last_id = -1
  end

  def request(path)
    headers = { ":method" => "POST", ":path" => path }
    stream = Stream.new(@last_id += 2, :open, -> { headers.size })
    @streams[stream.id] = stream # @cause
    stream.state = :closed
    stream.on_close.call
  end
end

def push_notifications
  connection = Connection.new
  (1..).each do |count|
    connection.request("/device/#{count}")
    (puts "ready"; $stdout.flush) if count == 20
    sleep 0.02
  end
end

push_notifications
