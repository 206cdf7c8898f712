require 'net/http'
require 'openssl'
require_relative '../support/servers'
require_relative '../support/tracing'

# A tracer that cannot see something says why, and only when the process shows it.
class BlindSpotsTest < IntegrationTestCase
  include Tracing

  HOST = Servers::HOST

  # One file with a key and its certificate.
  def certificate
    key = OpenSSL::PKey::EC.generate('prime256v1')
    made = OpenSSL::X509::Certificate.new
    made.subject = made.issuer = OpenSSL::X509::Name.parse('/CN=test')
    made.public_key = key
    made.not_before = Time.now - 60
    made.not_after = Time.now + 3600
    File.join(folder, 'test.pem').tap { File.write(_1, key.to_pem + made.sign(key, 'SHA256').to_pem) }
  end

  # A server that reads once for each part that it is told of, and then answers.
  def start_server
    start_evaluator("require 'socket'; server = TCPServer.new('#{HOST}', 0)")
    @port = evaluate('server.addr[1]')
  end

  def send_to_server(*parts)
    TCPSocket.open(HOST, @port) do |socket|
      execute('client = server.accept')
      parts.each { socket.write(_1) && execute('client.readpartial(4096)') }
      execute('client.write("HTTP/1.1 200 OK\r\n\r\n"); client.close')
    end
  end

  def warnings = report(target.pid).fetch('warnings').join("\n")

  def test_a_tracer_with_no_known_cause_says_so_until_it_counts
    start_server
    trace('requests,redis')
    profile = report(target.pid)
    assert_equal [[], {}, nil], [*profile['tracers'].values_at('requests', 'redis'), profile['warnings']]
    %w[requests redis].each { assert_match(/found nothing that hides calls/, profile['tracer_notes'][_1].join) }
    assert_match(/^Tracer redis: nothing was counted\nNote: memprof found nothing/, memprof!('report', target.pid).out)

    idle, busy, merged = %w[idle busy merged].map { File.join(folder, "#{_1}.memprof") }
    memprof!('detach', target.pid, '-o', idle)
    start_server
    trace('requests,redis')
    send_to_server("GET / HTTP/1.1\r\n\r\n")
    memprof!('detach', target.pid, '-o', busy)
    memprof!('merge', idle, busy, '-o', merged)
    assert_equal ['redis'], report(merged)['tracer_notes'].keys
  end

  def test_requests_after_either_proxy_header_are_counted
    start_server
    trace('requests')
    request = "GET /proxied HTTP/1.1\r\n\r\n"
    line = "PROXY TCP4 127.0.0.2 127.0.0.1 4000 80\r\n"
    binary = "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\n\x7f\0\0\x01\n\n\0P".b
    ways = [line, binary].flat_map { [[_1 + request], [_1, request], [_1[...16], _1[16..] + request]] }
    ways << [line[...3], line[3..] + request]
    ways.each { send_to_server(*_1) }
    assert_equal({ 'GET /proxied' => ways.size }, column(traced('requests'), 'endpoint', 'calls'))
  end

  def test_passenger_and_http2_are_named
    start_server
    trace('requests')
    variables = "REQUEST_URI\0/\0PATH_INFO\0/\0REQUEST_METHOD\0GET\0"
    send_to_server([variables.size].pack('N') + variables)
    assert_nil report(target.pid)['tracers'].fetch('requests')
    assert_match(/\Ain the requests tracer, requests from Passenger are not counted[^\n]*\z/, warnings)
    send_to_server("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    assert_match(%r{requests in HTTP/2 are not counted}, warnings)
  end

  def test_queries_of_a_request_are_null_with_trilogy
    start_server
    execute("require '#{extension('trilogy')}'")
    trace('requests')
    send_to_server("GET / HTTP/1.1\r\n\r\n")
    assert_equal [1, nil], report(target.pid)['tracers']['requests'].first.fetch_values('calls', 'queries')
    assert_match(/in the requests tracer, queries through trilogy/, warnings)
    assert_match(%r{QUERIES.*\n.* ms +- +[\d.]+ ms +GET /$}, memprof!('report', target.pid).out)
  end

  def test_a_server_that_ends_tls_itself_is_named
    pem = certificate
    @target = start(['puma', '--bind', "ssl://#{HOST}:0?key=#{pem}&cert=#{pem}", '--environment', 'production',
                     File.join(TARGETS, 'tracers/shop.ru')], ready: false, chdir: folder, err: %i[child out])
    @port = target.read_line[/Listening on ssl:.*?:(\d+)/, 1]&.to_i until @port
    trace('requests,redis')
    Net::HTTP.start(HOST, @port, nil, use_ssl: true, verify_mode: OpenSSL::SSL::VERIFY_NONE) { assert_equal 'ok', _1.get('/').body }
    assert_equal [nil, {}], report(target.pid)['tracers'].fetch_values('requests', 'redis')
    assert_match(/\Ain the requests tracer, requests from clients of #{HOST}:#{@port} are not counted, since they come over TLS[^\n]*\z/,
                 warnings)
  end

  def test_a_cache_behind_tls_is_named
    pem = certificate
    # Below the ports that clients get, since the connection will be older than the attach.
    port = (20_000..).find { TCPServer.open(HOST, _1) { true } rescue false }
    server = start(['redis-server', '--bind', HOST, '--port', '0', '--tls-port', port.to_s, '--tls-cert-file', pem,
                    '--tls-key-file', pem, '--tls-auth-clients', 'no', '--save', ''], ready: false, chdir: folder)
    nil until server.read_line.include?('Ready to accept')
    start_evaluator("require 'redis'; require 'openssl'
                     redis = Redis.new(host: '#{HOST}', port: #{port}, ssl: true, ssl_params: { verify_mode: 0 }); redis.ping")
    trace('redis,requests')
    assert_equal 'PONG', evaluate('redis.ping')
    assert_empty traced('redis')
    assert_equal ["the process talks over TLS to #{HOST}:#{port}, so if that is Redis, its commands are not counted"],
                 report(target.pid)['tracer_notes']['redis']
  end

  def test_io_uring_is_named_even_if_the_kernel_refuses_it
    start_evaluator("require '#{extension('uring', '-luring')}'")
    trace('requests,redis')
    assert_empty traced('redis')
    execute('use_uring')
    %w[requests redis].each { assert_match(/in the #{_1} tracer, .* through io_uring/, warnings) }
    assert_nil report(target.pid)['tracers'].fetch('redis')
  end

  # The tracer opens /proc/self/statm for a moment after a response that touched new pages.
  def test_a_child_that_is_forked_during_a_request_inherits_no_descriptor
    start_evaluator("require '#{extension('forks_while_serving', '-pthread')}'")
    trace('requests')
    assert_equal 0, evaluate('children_with_statm(100)')
    assert_operator traced('requests').first['calls'], :>, 0
  end
end
