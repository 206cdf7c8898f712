# After reports on HTTP clients with debug output left on: a Logger writes to a StringIO that nothing reads.
require "logger"
require "stringio"

class ApiClient
  def initialize
    @logger = Logger.new(StringIO.new)
  end

  def get(path)
    body = "{\"path\":\"#{path}\",\"items\":[#{Array.new(40) { rand(1000) }.join(",")}]}"
    @logger.debug("GET #{path} -> #{body}") # @cause
    body
  end
end

API = ApiClient.new
count = 0
loop do
  API.get("/orders/#{count}")
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
