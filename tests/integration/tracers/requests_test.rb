require 'net/http'
require_relative '../support/tracing'

class RequestsTest < IntegrationTestCase
  include Tracing

  CLIENTS = 8
  # The method and path of a request, its endpoint, and what the application itself allocates.
  MIX = [['GET', '/items/%d?page=2', 'GET /items/:id', 5000], ['POST', '/cart', 'POST /cart', 20_000],
         ['GET', '/leave', 'GET /leave', 10_000], ['GET', '/search?q=%d', 'GET /search', 8000]].freeze

  def start_puma(threads, *options)
    @target = start(['puma', *options, '--threads', "#{threads}:#{threads}", '--bind', 'tcp://127.0.0.1:0', '--environment', 'production',
                     File.join(TARGETS, 'tracers/shop.ru')], ready: false, chdir: folder, err: %i[child out])
    @port = target.read_line[/Listening on http:.*:(\d+)/, 1]&.to_i until @port
  end

  def connect(&block) = Net::HTTP.new('127.0.0.1', @port, nil).start(&block)

  def request(http, index)
    method, path = MIX[index % MIX.size]
    body = 'GET /not/a/request HTTP/1.1' * 100 if method == 'POST'
    assert_equal '200', http.send_request(method, path.sub('%d', index.to_s), body, 'Content-Type' => 'text/plain').code
  end

  # Each part is sent by itself. Gives all that came back.
  def exchange(*parts)
    TCPSocket.open('127.0.0.1', @port) do |socket|
      parts.each { socket.write(_1) && sleep(0.01) }
      socket.read
    end
  end

  # Work on a request can go on after its response, until the server has closed the connection.
  def endpoints
    wait_until('the server has closed every connection') do
      File.readlines("/proc/#{target.pid}/net/tcp").map(&:split).none? { _1[1].end_with?(format(':%04X', @port)) && %w[01 08].include?(_1[3]) }
    end
    traced('requests').to_h { [_1['endpoint'], _1] }
  end

  def objects_per_request(calls)
    rows = endpoints
    assert_equal MIX.to_h { [_1[2], calls] }, each_of(rows, 'calls')
    assert_equal({ 'GET /search' => 4 * calls }, each_of(rows, 'queries').reject { _2.zero? })
    memprof!('reset', target.pid)
    rows.transform_values { _1['allocated'].fdiv(calls) }
  end

  # With fewer threads than clients, the reactor reads many of the requests.
  [3, CLIENTS].each do |threads|
    define_method("test_overlapping_requests_on_#{threads}_threads_allocate_what_they_do_alone") do
      start_puma(threads)
      connect { |http| 8.times { request(http, _1) } }
      trace('requests')
      connect { |http| 20.times { request(http, _1) } }
      alone = objects_per_request(5)
      MIX.each { |*, endpoint, least| assert_includes least..(least + 400), alone[endpoint], endpoint }

      Array.new(CLIENTS) do |client|
        Thread.new do
          next 24.times { |index| connect { request(_1, client + index) } } if client.odd?

          connect { |http| 24.times { request(http, client + _1) } }
        end
      end.each(&:join)
      objects_per_request(6 * CLIENTS).each { |endpoint, count| assert_in_epsilon alone[endpoint], count, 0.02, endpoint }
    end
  end

  # Unicorn reads and writes through kgio. With this option it sends "HTTP" before the application runs.
  def test_unicorn_and_its_check_of_the_connection
    @port = TCPServer.open('127.0.0.1', 0) { _1.addr[1] }
    File.write(config = File.join(folder, 'unicorn.rb'), "listen '127.0.0.1:#{@port}', tcp_nopush: false\ncheck_client_connection true")
    master = start(['unicorn', '--config-file', config, '--env', 'none', File.join(TARGETS, 'tracers/shop.ru')],
                   ready: false, chdir: folder, err: %i[child out])
    nil until master.read_line.include?('worker=0 ready')
    @target = Struct.new(:pid).new(Integer(File.read("/proc/#{master.pid}/task/#{master.pid}/children")))
    4.times { |index| connect { request(_1, index) } }
    trace('requests')
    20.times { |index| connect { request(_1, index) } }
    counts = objects_per_request(5)
    MIX.each { |*, endpoint, least| assert_includes least..(least + 400), counts[endpoint], endpoint }
    2.times { connect { _1.get('/slow') } }
    assert_operator endpoints['GET /slow']['time_ms'], :>=, 100
  ensure
    Process.kill(:KILL, master.pid, target.pid) if target
  end

  def test_puma_behind_the_proxy_protocol
    File.write(config = File.join(folder, 'puma.rb'), 'set_remote_address proxy_protocol: :v1')
    start_puma(1, '--config', config)
    trace('requests')
    assert_match(/200 OK/, exchange("PROXY TCP4 127.0.0.2 127.0.0.1 4000 80\r\nGET /items/4 HTTP/1.1\r\nConnection: close\r\n\r\n"))
    assert_equal({ 'GET /items/:id' => 1 }, each_of(endpoints, 'calls'))
  end

  def test_slow_pipelined_and_chunked_requests
    start_puma(2)
    trace('requests')
    last = "GET /last HTTP/1.1\r\nConnection: close\r\n\r\n"
    exchange('G', 'ET /ite', "ms/4 HTTP/1.1\r\nConnection: cl", "ose\r\n\r\n")
    exchange("GET /first HTTP/1.1\r\n\r\n#{last}")
    exchange("POST /cart HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n", "11\r\nGET / HTTP/1.1\r\n\n\r\n",
             "0\r\n\r\n", last)
    rows = endpoints
    assert_equal({ 'GET /items/:id' => 1, 'GET /first' => 1, 'POST /cart' => 1, 'GET /last' => 2 }, each_of(rows, 'calls'))
    assert_includes 5000..6000, rows['GET /items/:id']['allocated']
  end

  def test_ids_and_query_strings_are_not_kept
    start_puma(1)
    trace('requests')
    paths = { '/users/12/posts/345.json?token=secret' => '/users/:id/posts/:id.json', '/api/v2/7-some-title' => '/api/v2/:id',
              '/a/f81d4fae-7dec-11d0-a765-00a0c91e6bf6/edit' => '/a/:id/edit', "/long?#{'secret' * 500}" => '/long',
              '/' => '/', '/2fa' => '/2fa', 'http://user:secret@host/proxied' => '/proxied' }
    paths.each_key { exchange("GET #{_1} HTTP/1.0\r\n\r\n") }
    assert_equal paths.values.map { "GET #{_1}" }.sort, endpoints.keys.sort
  end

  def test_tokens_are_not_kept_however_they_arrive
    start_puma(1)
    trace('requests')
    random = Random.new(1)
    base58 = [*'1'..'9', *'A'..'Z', *'a'..'z'] - %w[I O l]
    tokens = Array.new(100) { Array.new(24) { base58.sample(random: random) }.join }
    tokens.each { exchange("GET /reset/#{_1}.json HTTP/1.0\r\n\r\n") }
    tokens.first(23).each.with_index(1) { |token, at| exchange("GET /split/#{token[...at]}", "#{token[at..]} HTTP/1.0\r\n\r\n") }
    # The tracer keeps 400 bytes of a line, which end three characters into the token.
    exchange("GET /#{'1' * 391}/#{tokens.first} HTTP/1.0\r\n\r\n")
    assert_equal({ 'GET /reset/:id.json' => 100, 'GET /split/:id' => 23, 'GET /:id/:id' => 1 }, each_of(endpoints, 'calls'))
  end

  def test_bytes_the_largest_request_and_rss_growth
    start_puma(2)
    connect { |http| 3.times { http.get('/slow') } }
    trace('requests')
    connect { |http| %w[/slow /hoard /slow /hoard /hoard /export?1000000 /export?4000000 /export?2000000].each { http.get(_1) } }
    slow, hoard, export = endpoints.values_at('GET /slow', 'GET /hoard', 'GET /export')
    assert_in_epsilon 7_000_000, export['allocated_bytes'], 0.03
    assert_in_epsilon 4_000_000, export['max_allocated_bytes'], 0.03
    assert_in_epsilon 30_000_000, hoard['rss_growth_bytes'], 0.1
    assert_operator slow['rss_growth_bytes'], :<, 1_000_000
    assert_includes (slow['time_ms'] / 2 - 0.01)..(slow['time_ms'] - 50), slow['max_time_ms']
    assert_match(%r{LARGEST +RSS GROWTH +ENDPOINT\n.*/hoard\n.*/export\n.*/slow\n\n.* MEAN +LONGEST },
                 memprof!('report', target.pid).out)

    memprof!('reset', target.pid)
    connect { _1.get('/export?3000000') }
    assert_in_epsilon 3_000_000, endpoints['GET /export']['max_allocated_bytes'], 0.05
  end

  def test_time_and_gc_time
    start_puma(2)
    trace('requests,gc')
    began = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
    connect { |http| 5.times { http.get('/slow') } }
    took = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond) - began
    slow = endpoints['GET /slow']
    assert_time 250, took + 50, slow['time_ms']
    memprof!('reset', target.pid)
    connect { |http| 3.times { http.get('/collect') } }
    assert_in_epsilon endpoints['GET /collect']['gc_time_ms'], traced('gc')['time_ms'], 0.02
  end
end
