require_relative '../support/servers'
require_relative '../support/tracing'

class CachesTest < IntegrationTestCase
  include Tracing

  def redis = "require 'redis'; redis = Redis.new(host: '#{Servers::HOST}', port: #{Servers.redis}); redis.flushall"

  def dalli = "require 'dalli'; cache = Dalli::Client.new('#{Servers::HOST}:#{Servers.memcached}', compress: false); cache.flush"

  # `say` sends the text and reads until the ending.
  def raw(port) = <<~RUBY
    require 'socket'
    $socket = TCPSocket.new('#{Servers::HOST}', #{port})
    def say(text, ending, step = 65_536)
      $socket.write(text)
      heard = +''
      heard << $socket.readpartial(step) until heard.end_with?(ending)
    end
  RUBY

  # Every call here gets one response.
  def assert_responses(expected, tracer)
    figures = traced(tracer)
    assert_equal JSON.parse(expected.to_json), each_of(figures, 'responses')
    assert_equal expected.to_h { |name, responses| [name.to_s, responses.values.sum] }, each_of(figures, 'calls')
  end

  def test_redis_on_a_connection_from_before_attach
    start_evaluator(redis)
    trace('redis,memcache')
    execute(<<~'RUBY')
      redis.set('large', "*1\r\n$4\r\nPING\r\n" * 200_000)
      3.times { redis.get('large') }
      redis.get('absent')
      redis.incr('large') rescue nil
      redis.pipelined { |pipeline| 100.times { pipeline.rpush('list', _1); pipeline.hget('hash', _1) } }
      redis.multi { _1.lrange('list', 0, -1); _1.hgetall('hash') }
    RUBY
    assert_responses({ set: { success: 1 }, get: { success: 3, notfound: 1 }, incr: { error: 1 }, rpush: { success: 100 },
                       hget: { notfound: 100 }, multi: { success: 1 }, lrange: { success: 1 }, hgetall: { success: 1 },
                       exec: { success: 1 } }, 'redis')
    assert_empty traced('memcache')
  end

  def test_redis_times_the_wait_and_counts_a_long_pipeline
    start_evaluator(redis)
    trace('redis')
    took = timed("redis.call('BLPOP', 'nothing', 0.1)")
    execute("sleep 0.05; redis.pipelined { |pipeline| 2000.times { pipeline.set(_1, 1); pipeline.get(_1) } }; redis.ping")
    figures = traced('redis')
    assert_time 100, took, figures['blpop']['time_ms']
    assert_equal({ 'blpop' => 1, 'set' => 2000, 'get' => 2000, 'ping' => 1, '(other)' => 0 }, each_of(figures, 'calls'))
    assert_equal({ 'success' => 1 }, figures['ping']['responses'])
  end

  def test_resp3_read_a_byte_at_a_time
    start_evaluator(raw(Servers.redis))
    trace('redis')
    execute(<<~'RUBY')
      def command(*words) = "*#{words.size}\r\n#{words.map { "$#{_1.size}\r\n#{_1}\r\n" }.join}"
      say(command('HELLO', '3') + command('GET', 'nil') + command('SUBSCRIBE', 'a', 'b') + command('PING'), "+PONG\r\n", 1)
    RUBY
    assert_equal({ 'hello' => { 'success' => 1 }, 'get' => { 'notfound' => 1 }, 'subscribe' => {}, 'ping' => { 'success' => 1 } },
                 each_of(traced('redis'), 'responses'))
  end

  def test_dalli_on_a_connection_from_before_attach
    start_evaluator(dalli)
    trace('memcache,redis')
    took = timed(<<~'RUBY')
      cache.set('a', 'x' * 500_000)
      cache.get('a')
      cache.get('absent')
      cache.add('a', 1)
      cache.delete('absent')
      cache.incr('n', 1, 0, 5)
      cache.multi { 3.times { cache.set("k#{_1}", _1) } }
      raise unless cache.get_multi('k0', 'absent', 'k1', 'k2', 'missing').size == 3
    RUBY
    assert_responses({ set: { success: 4 }, get: { success: 4, notfound: 3 }, add: { exists: 1 }, delete: { notfound: 1 },
                       incr: { success: 1 }, noop: { success: 2 } }, 'memcache')
    assert_time 0.001, took, each_of(traced('memcache'), 'time_ms').values.sum
    assert_empty traced('redis')
  end

  def assert_touch_and_cas(setup)
    start_evaluator("#{setup}; cache.set('a', 1)")
    trace('memcache')
    execute(<<~RUBY)
      cache.touch('a', 60)
      cache.touch('absent', 60)
      cache.gat('a', 60)
      cache.cas('a') { _1 + 1 }
      cache.cas('a') { cache.set('a', 7) }
      cache.cas('absent') { 1 }
    RUBY
    assert_responses({ touch: { success: 1, notfound: 1 }, gat: { success: 1 }, get: { success: 2, notfound: 1 },
                       set: { success: 1 }, cas: { success: 1, exists: 1 } }, 'memcache')
  end

  def test_touch_and_cas_in_dallis_binary_protocol = assert_touch_and_cas(dalli)

  def test_touch_and_cas_in_dallis_meta_protocol
    skip 'scripts/test --matrix installs the Dalli of Debian 13' unless ENV['MEMPROF_RUBIES']
    library, = Dir.glob(File.join(ENV.fetch('MEMPROF_RUBIES'), 'debian-13/root/usr/share/rubygems-integration/all/gems/dalli-*/lib'))
    assert library, 'debian-13 has no Dalli; delete it, and run scripts/install-rubies debian-13'
    assert_touch_and_cas("$:.unshift('#{library}'); #{dalli.sub('compress:', 'protocol: :meta, compress:')}
                          raise unless Dalli::Protocol::Meta === cache.send(:ring).servers.first")
  end

  def test_text_protocol
    start_evaluator("#{raw(Servers.memcached)}say(\"flush_all\\r\\n\", \"OK\\r\\n\")")
    trace('memcache')
    execute(<<~'RUBY')
      say("set a 0 0 10\r\nget b\r\nEND\r\n", "STORED\r\n")
      say("add a 0 0 1\r\nx\r\n", "NOT_STORED\r\n")
      say("get a b a\r\nget b\r\nversion\r\nincr b 1\r\n", "NOT_FOUND\r\n", 3)
      say("cas a 0 0 1 99999\r\nx\r\n", "EXISTS\r\n")
      say("incr a 1\r\nstats\r\n", "END\r\n")
    RUBY
    assert_responses({ set: { success: 1 }, add: { notstored: 1 }, get: { success: 1, notfound: 1 }, version: { success: 1 },
                       incr: { notfound: 1, error: 1 }, cas: { exists: 1 }, stats: { success: 1 } }, 'memcache')
    execute('say("delete a noreply\r\ntouch a 1\r\n", "NOT_FOUND\r\n")')
    assert_equal [{}, { 'notfound' => 1 }], each_of(traced('memcache'), 'responses').values_at('delete', 'touch')
  end

  # These are the lines that Dalli sends from 3.2 on.
  def test_meta_protocol
    start_evaluator("#{raw(Servers.memcached)}say(\"flush_all\\r\\n\", \"OK\\r\\n\")")
    trace('memcache')
    execute(<<~'RUBY')
      say("ms a 4 c F1 T0 MS\r\nmn\r\n\r\n", "\r\n")
      say("ms a 1 c F1 T0 ME\r\nx\r\n", "\r\n")
      say("mg a v f\r\nmg b v f\r\n", "EN\r\n")
      say("ms q 1 F1 T0 MS q\r\n5\r\nmg b v f k q s\r\nmg a v f k q s\r\nmg c v f k q s\r\nmn\r\n", "MN\r\n")
      say("ma q v D1 MD\r\nmd b\r\n", "NF\r\n")
    RUBY
    assert_responses({ set: { success: 2 }, add: { notstored: 1 }, get: { success: 2, notfound: 3 }, noop: { success: 1 },
                       decr: { success: 1 }, delete: { notfound: 1 } }, 'memcache')
  end

  def test_libmemcached_is_counted_once
    start_evaluator("require '#{extension('libmemcached_calls', '-lmemcached')}'")
    trace('memcache')
    [false, true].each do |binary|
      execute("Cache.connect(#{Servers.memcached}, #{binary})")
      assert_equal [0, ['1', 77], 0, 0, 16, 16, 14], evaluate(<<~RUBY)
        [Cache.set('n', '1', 77), Cache.get('n'), Cache.increment('n'), Cache.delete('n'), Cache.get('n'), Cache.delete('n'),
         Cache.append('n', '2')]
      RUBY
    end
    assert_responses({ set: { success: 2 }, get: { success: 2, notfound: 2 }, incr: { success: 2 },
                       delete: { success: 2, notfound: 2 }, append: { notstored: 2 } }, 'memcache')
  end
end
