require 'socket'
require_relative '../support/scraping'
require_relative '../support/two_callers'

# What `watch --listen` serves, and the process that reads its requests.
class ListenTest < IntegrationTestCase
  include Scraping
  include TwoCallers

  GO_TYPES = %w[alloc_objects alloc_space inuse_objects inuse_space].freeze

  def start_watched(count = 1, **options)
    targets = Array.new(count) { start_two_callers(**options) }
    @watch = start_listening(*targets.map(&:pid))
    await_watched(count)
    targets
  end

  def http_child
    children = File.read("/proc/#{@watch.pid}/task/#{@watch.pid}/children").split.map(&:to_i)
    children.find { File.read("/proc/#{_1}/comm") == "memprof-http\n" }
  rescue Errno::ENOENT, Errno::ESRCH
    retry if File.exist?("/proc/#{@watch.pid}")
  end

  def connect = TCPSocket.new('127.0.0.1', URI(url).port)

  def status_of(request)
    socket = connect
    socket.write(request)
    Timeout.timeout(Target::TIMEOUT) { socket.gets[/ (\d+) /, 1] }
  ensure
    socket&.close
  end

  def widgets(profile, type, *frames) = profile.total(type, 'Widget', *frames)

  on_rubies 'it_serves_what_a_go_program_does', Rubies::OLDEST_AND_NEWEST do |ruby|
    first, second = start_watched(2, ruby: ruby)
    # The smallest figure rests on 100 samples, which puts its bounds five deviations away.
    assert_equal %w[done done], [first.ask(1_500_000), second.ask(1_000_000)]

    heap = profile('heap?gc=1&debug=0')
    assert_equal [GO_TYPES, 'inuse_space', nil], [heap.types, heap.default_type, heap.duration]
    assert_in_delta Time.now, heap.time, Target::TIMEOUT
    assert_in_epsilon 10_000_000, widgets(heap, 'alloc_objects'), 0.2
    assert_in_epsilon 2_500_000, widgets(heap, 'inuse_objects', 'Factory#keep'), 0.3
    assert_equal 40 * widgets(heap, 'inuse_objects'), widgets(heap, 'inuse_space')
    assert_equal [{}], heap.samples.map(&:labels).uniq
    assert_equal ['Widget'], heap.samples.select { _1.frames.include?('Widget') }.map { _1.frames.first }.uniq
    assert_in_epsilon 4_000_000, widgets(profile("allocs?pid=#{second.pid}"), 'alloc_objects'), 0.3

    assert_equal [first.pid, second.pid].sort, metric('process_id').values.sort
    await_metric('allocated_objects_total') { _1.values.sum > 9_000_000 }
    await_metric('allocated_bytes_total') { _1.values.sum > 320_000_000 }
    await_metric('resident_bytes') { _1.values.min > 8_000_000 }

    # Scrapers subtract each stack's last count, and know the stack by its addresses.
    first.kill
    await_watched(1)
    allocs = profile('allocs')
    assert_equal 'alloc_space', allocs.default_type
    before, after = [heap, allocs].map { |one| one.samples.to_h { [_1.addresses, _1.values['alloc_objects']] } }
    assert_equal [1], heap.samples.group_by(&:addresses).values.map { _1.uniq(&:frames).size }.uniq
    assert_empty(after.select { |stack, count| count < before.fetch(stack, 0) })
    assert_equal widgets(heap, 'alloc_objects'), widgets(allocs, 'alloc_objects')
    assert_in_epsilon 1_000_000, widgets(allocs, 'inuse_objects'), 0.4
  end

  # A reset that frees the tables also zeroes the agent's own count of objects.
  def test_the_counters_go_on_after_a_reset
    target = start_ruby('watch/worker.rb')
    @watch = start_listening(target.pid, '--max-memory', '1M')
    await_watched(1)
    assert_equal 'done', target.ask('new_code 0 20')
    before = metric('allocated_objects_total').values.sum
    assert_operator before, :>=, 800_000
    assert_includes memprof!('reset', target.pid, '--verbose').err, 'which the reset frees'
    assert_equal 'done', target.ask('allocate 400000')
    assert_in_epsilon 400_000, metric('allocated_objects_total').values.sum - before, 0.01
  end

  def test_seconds_gives_a_difference
    target, = start_watched
    assert_equal 'done', target.ask(300_000)
    idle, metrics = ['/debug/pprof/allocs?seconds=1', '/metrics'].map { |path| Thread.new { get!(path) } }
    assert_includes metrics.value, 'memprof_resident_bytes'
    assert_equal 0, widgets(Pprof.new(idle.value), 'alloc_objects')

    request = Thread.new { profile('heap?seconds=1') }
    assert_equal 'done', target.ask(10_000) while request.alive?
    assert_operator request.value.duration, :>=, 1
    assert_operator widgets(request.value, 'alloc_objects', 'Factory#churn'), :>, 0
    assert_operator request.value.samples.flat_map { _1.values.values_at('alloc_objects', 'alloc_space') }.min, :>=, 0
  end

  def test_bad_requests_are_refused_and_keep_no_scraper_out
    start_watched
    { '/debug/pprof/heap?seconds=601' => ['400', 'from 1 to 600'], '/debug/pprof/heap?seconds=-1' => %w[400 seconds],
      '/debug/pprof/heap?pid=x' => ['400', 'process id'], "/debug/pprof/allocs?pid=#{Process.pid}" => ['404', 'is not watched'],
      '/debug/pprof/profile' => %w[404 /debug/pprof/heap] }.each do |path, (code, words)|
      response = get(path)
      assert_equal [code, true], [response.code, response.body.include?(words)], "#{path}: #{response.body}"
    end
    child = http_child
    assert_includes %w[400 413], status_of("GET /metrics HTTP/1.1\r\nX: #{'x' * 9000}\r\n\r\n")
    assert_equal '413', status_of("GET /metrics HTTP/1.1\r\nContent-Length: 5\r\n\r\nhello")
    assert_equal '501', status_of("DELETE /metrics HTTP/1.1\r\n\r\n")
    assert_equal '400', status_of("\xff\x00 nonsense\r\n\r\n")
    5.times { connect.tap { |socket| socket.write("GET /debug/pprof/heap HTTP/1.1\r\n\r\n") }.close }

    idle = Array.new(150) { connect.tap { _1.write('GET /met') } }
    assert_includes get!('/metrics'), 'memprof_watched_processes 1'
    assert_operator Dir.children("/proc/#{child}/fd").size, :<, 75 if Process.euid.zero?
    assert idle.first.wait_readable(Target::TIMEOUT)
    assert_equal child, http_child
  ensure
    idle&.each(&:close)
  end

  def test_the_child_is_confined_is_replaced_and_dies_with_the_watch
    target, = start_watched
    child = http_child
    status = File.read("/proc/#{child}/status").scan(/^(\w+):\s+(.*)/).to_h
    assert_equal [0, 0, '2', '1'], [status['CapEff'].hex, status['CapPrm'].hex, status['Seccomp'], status['NoNewPrivs']]
    refute_includes status['Uid'].split, '0'
    if Process.euid.zero?
      assert_empty Dir.glob("/proc/#{child}/fd/*").map { File.readlink(_1) rescue 'socket:' }.grep_v(/\A(socket|pipe|anon_inode):/)
      refute_includes File.binread("/proc/#{child}/environ"), 'MEMPROF_HOME'
    end

    Process.kill(:KILL, child)
    assert_equal [target.pid], metric('process_id').values
    assert_includes watch_log, 'the HTTP server ended (Killed); it will be started again'
    Process.kill(:KILL, @watch.pid)
    wait_until('the port is closed') do
      connect.close
      false
    rescue Errno::ECONNREFUSED, Errno::ECONNRESET
      true
    end
    assert_equal 'done', target.ask(1)
  end

  def test_it_says_why_it_cannot_listen
    target = start_two_callers
    taken = TCPServer.new('127.0.0.1', 0)
    refusals = { ['localhost:http'] => [2, '--listen takes a port'], ['65536'] => [2, '--listen takes a port'],
                 [":#{taken.addr[1]}"] => [1, 'already in use; choose another port'] }
    refusals[['0', %w[setpriv --bounding-set=-setuid]]] = [1, 'must not run as root'] if Process.euid.zero?
    refusals.each do |(address, through), (status, words)|
      result = memprof('watch', target.pid, '--dir', "#{folder}/incidents", '--listen', address, through: through.to_a)
      assert_equal [status, true], [result.status.exitstatus, result.err.include?(words)], result.err
    end
    assert_includes memprof('http-server').err, 'only `memprof watch --listen` can start this'
  ensure
    taken&.close
  end
end
