require_relative '../support/native'
require_relative '../support/on_request'
require 'yaml'

class MapsSummaryTest < IntegrationTestCase
  include Native
  include OnRequest

  SIZES = %w[size_bytes rss_bytes pss_bytes private_bytes swap_bytes].freeze

  def kinds(result, key = 'rss_bytes') = result['summary'].to_h { _1.values_at('kind', key) }

  def kilobytes(target, file, *fields)
    text = File.read("/proc/#{target.pid}/#{file}")
    fields.sum { text[/^#{_1}:\s+(\d+)/, 1].to_i * 1024 }
  end

  def test_it_suggests_native_only_for_memory_that_objects_cannot_explain
    target = start_driver
    target.ask('$kept = Array.new(2000) { "x" * 10_000 }; nil')
    assert_includes memprof!('maps', target.pid).err, "Next: `memprof leaks #{target.pid}`"
    target.ask('Warning[:experimental] = false; $buffer = IO::Buffer.new(64 << 20, IO::Buffer::MAPPED).clear(1); nil')
    assert_includes memprof!('maps', target.pid).err, "Next: `memprof attach #{target.pid} --native`"
    memprof!('attach', target.pid)
    refute_includes memprof!('maps', target.pid).err, 'memprof attach'
  end

  # It needs about a second. A step that is quadratic in the Fibers needs a minute.
  def test_many_fibers_take_linear_time
    target = start_driver
    target.ask('$fibers = Array.new(16_000) { Fiber.new { Fiber.yield }.tap(&:resume) }; nil')
    result = json('maps', target.pid, '--regions', through: %w[timeout 20])
    assert_operator result['regions'].count { _1['kind'] == 'stack' }, :>=, 16_000
  end

  on_rubies :it_adds_up_and_counts_the_heap, Rubies::EACH_BUILD + Rubies::EXTRA do |ruby|
    target = start_driver(ruby)
    # The holes leave room for what answering allocates, which could otherwise add a page after GC.stat.
    target.ask('$kept = Array.new(105_000) { |i| [i] }; $kept.reject! { |one| one[0] % 21 == 0 }; GC.start; GC.disable')
    live, available, pages = value(target, 'GC.stat.values_at(:heap_live_slots, :heap_available_slots, :heap_allocated_pages)')
    await_idle(target)
    result = maps(target, '--regions', '--protections')
    assert_equal [kilobytes(target, 'status', 'VmSize'), kilobytes(target, 'smaps_rollup', 'Rss')],
                 result['total'].values_at('size_bytes', 'rss_bytes')
    %w[summary regions protections].product(SIZES) do |list, size|
      assert_equal result['total'][size], result[list].sum { _1[size] }, "#{size} of #{list}"
    end
    result['regions'].each { assert_operator _1['rss_bytes'], :<=, _1['size_bytes'], _1 }

    heap = result['ruby_heap']
    assert_in_delta live, heap['live_slots'], 100
    assert_in_epsilon available, heap['live_slots'] + heap['free_slots'], 0.02
    assert_includes [16_384, 65_536], kinds(result, 'size_bytes')['ruby_heap'].fdiv(pages).round
    assert_operator kinds(result)['ruby_heap'], :>=, heap['live_bytes']
    unknown = result['regions'].select { _1['kind'] == 'other' && _1['name'] != 'transient heap' }
    assert_operator unknown.sum { _1['rss_bytes'] }, :<, 512 * 1024
    refute_includes result, 'warnings'
  end

  on_rubies :glibcs_figures_are_its_own, NEWEST + Rubies::OTHER_RELEASES do |ruby|
    target = start_driver(ruby)
    assert_empty maps(target)['findings']
    target.ask('GC.disable; Leaky.leak(3, 40 * MEGABYTE); Leaky.fragment(100 * MEGABYTE)')
    in_use, held = value(target, '[Leaky.malloc_in_use, Leaky.malloc_held]')
    result = maps(target, '--arenas')
    assert_equal ['glibc', false, true], result['malloc'].values_at('allocator', 'approximate', 'fragmented')
    assert_in_delta in_use, result['malloc']['in_use_bytes'], 32_768
    assert_in_delta held, result['malloc']['held_bytes'], 262_144
    holed = result['arenas'].max_by { _1['rss_bytes'] }
    assert_match(/\Aarena [1-9]/, holed['name'])
    assert_in_epsilon 100 * MEGABYTE, holed['rss_bytes'], 0.02
    assert_in_epsilon 100 * MEGABYTE / 16, holed['in_use_bytes'], 0.05
    assert_operator result['arenas'].find { _1['name'] == 'large blocks' }['held_bytes'], :>=, 120 * MEGABYTE
    assert_match(/^malloc fragmentation is the likely cause of 9\d\.\d MiB/, memprof!('maps', target.pid).out)
    target.ask('Leaky.trim')
    assert_in_epsilon result['total']['rss_bytes'] - kilobytes(target, 'smaps_rollup', 'Rss'),
                      result['malloc']['returnable_bytes'], 0.03
    assert_operator maps(target)['malloc']['returnable_bytes'], :<, MEGABYTE
  end

  # By its bare name, each Ruby loads the jemalloc of its own release of Debian.
  on_rubies :jemallocs_figures_are_its_own, [Rubies::DEBIAN, *Rubies::OTHER_RELEASES] do |ruby|
    target = start_driver(ruby, env: { 'LD_PRELOAD' => File.basename(JEMALLOC), 'MALLOC_CONF' => 'dirty_decay_ms:-1,tcache:false' })
    target.ask('GC.disable; Leaky.leak(50_000, 300); Leaky.leak(3, 5 * MEGABYTE); Leaky.fragment(100 * MEGABYTE)')
    in_use = value(target, 'Leaky.malloc_in_use')
    result = maps(target, '--arenas')
    assert_equal ['jemalloc', true], result['malloc'].values_at('allocator', 'fragmented')
    assert_in_epsilon in_use, result['malloc']['in_use_bytes'], 0.005
    assert_operator result['malloc']['held_bytes'], :>, in_use + (90 * MEGABYTE)
    assert_includes (80 * MEGABYTE)..(100 * MEGABYTE), result['malloc']['returnable_bytes']
    assert_operator result['arenas'].size, :>=, 2
    assert_operator kinds(result)['other'], :<, 5 * MEGABYTE
  end

  on_rubies :the_advice_on_a_heap_with_few_survivors_helps, [Rubies::DEBIAN] | NEWEST do |ruby|
    target = start_driver(ruby)
    target.ask('all = Array.new(600_000) { Object.new }; $kept = all.each_slice(100).map(&:first); all.clear; GC.start')
    result = maps(target)
    assert result['ruby_heap']['fragmented']
    remedy = result['findings'].last[/\ARuby heap fragmentation is the likely cause.*(GC\.compact|Process\.warmup)/, 1]
    target.ask("#{remedy}; 3.times { GC.start }")
    assert_operator kinds(maps(target))['ruby_heap'], :<, kinds(result)['ruby_heap'] / 2
  end

  def fork_workers(target, count, code)
    target.ask('$idle, $alive = IO.pipe; $ready, $told = IO.pipe; nil')
    value(target, "Array.new(#{count}) { |i| fork { $alive.close; $0 = \"worker \#{i}\"; #{code}; $told.puts; " \
                  '$idle.read; exit! }.tap { $ready.gets } }')
  end

  def test_a_master_compares_its_workers
    target = start_driver
    refute_includes maps(target), 'cluster'
    target.ask('$loaded = Array.new(4000) { "x" * 10_000 }; GC.disable')
    workers = fork_workers(target, 2, '$own = Array.new(1000 * (i + 1)) { "y" * 10_000 }')
    cluster = maps(target)['cluster']
    assert_equal [target.pid, *workers], cluster['processes'].map { _1['pid'] }
    cluster['processes'].drop(1).each_with_index do |worker, i|
      malloc = worker['summary'].find { _1['kind'] == 'malloc' }
      assert_equal "worker #{i}", worker['command']
      assert_in_delta (i + 1) * 10_000_000, malloc['private_bytes'], 2 * MEGABYTE
      assert_operator malloc['shared_bytes'], :>, 39_000_000
    end
    proportional = [target.pid, *workers].sum { File.read("/proc/#{_1}/smaps_rollup")[/^Pss: +(\d+)/, 1].to_i * 1024 }
    assert_in_epsilon proportional, cluster['pss_bytes'], 0.05
    assert_empty cluster['findings']
    assert_match(/^Cluster +with 2 workers it takes .* #{workers.last} worker 1$/m, memprof!('maps', target.pid).out)
  end

  def test_workers_that_load_after_the_fork_are_told_to_preload
    target = start_driver
    fork_workers(target, 2, '$loaded = Array.new(4000) { "x" * 10_000 }')
    assert_match(/preload_app/, maps(target).dig('cluster', 'findings').join)
  end

  on_rubies :stacks_files_jit_code_and_memprof, Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_driver(ruby)
    before = kinds(maps(target), 'size_bytes')
    assert_equal 0, before['memprof']
    target.ask('$threads = Array.new(3) { sleeping_thread }; $fibers = Array.new(10) { Fiber.new { Fiber.yield } }' \
               '.each(&:resume); Thread.pass until $threads.all?(&:stop?); 9.times { widget }')
    memprof!('attach', target.pid, '--max-memory', '32M')
    result = maps(target, '--regions')
    after = kinds(result, 'size_bytes')
    assert_equal 'true', target.ask('$threads.all?(&:alive?)')
    names = result['regions'].select { _1['kind'] == 'stack' }.map { _1['name'] }
    assert_empty Dir.children("/proc/#{target.pid}/task").map { "thread #{_1}" } - names
    assert_operator names.count('Fiber or spare stack'), :>=, 10
    assert_includes (5 * 32 * MEGABYTE)..(7 * 32 * MEGABYTE), after['memprof']
    assert_equal ruby.yjit?, kinds(result)['jit'].positive?
    assert_in_delta before['other'], after['other'], MEGABYTE
  end

  def test_what_a_snapshot_leaves_is_memprofs
    target = start_driver
    memprof!('dump', target.pid, '-o', File.join(folder, 'heap.json'))
    result = maps(target, '--regions')
    assert_equal 8192, result['regions'].select { _1['name'] == 'snapshots' }.sum { _1['size_bytes'] }
    assert_equal 0, kinds(result, 'size_bytes')['jit']
  end

  def test_modules
    target = start_driver
    result = YAML.safe_load(memprof!('maps', target.pid, '--format', 'yaml').out)
    base = File.foreach("/proc/#{target.pid}/maps").find { _1.include?(extension) }.hex
    id = `readelf -n #{extension}`[/Build ID: (\h+)/, 1]
    assert_includes result['modules'], { 'path' => extension, 'base' => hex(base), 'build_id' => id, 'symbols' => 'dwarf' }
    assert_equal 'dynsym', result['modules'].find { _1['path'].include?('libruby') }['symbols']
    assert_equal %w[ruby_heap malloc image mapped_file stack jit memprof other], kinds(result).keys
    text = memprof!('maps', target.pid, '--modules', '--regions', '--arenas', '--protections').out
    [/^ *#{hex(base)} +dwarf +#{id} +#{extension}$/, /^ *#{hex(base)} +r--p .* image #{extension}$/, / arena 0$/,
     / r-xp$/, /^Ruby heap +[\d,]+ live slots/].each { assert_match _1, text }
  end

  def test_it_neither_changes_nor_wakes_the_process
    target = start_driver
    switches = -> { File.read("/proc/#{target.pid}/status").scan(/ctxt_switches:\s+(\d+)/) }
    assert_untouched(target) do
      before = switches.call
      maps(target, '--regions')
      assert_equal before, switches.call
    end
  end

  def test_a_busy_process
    target = start_driver
    target.tell('Thread.new { Leaky.trade_blocks(1 << 40) }; puts 1; loop { Array.new(50_000) { "x" * 100 } }')
    target.read_line
    3.times do
      result = maps(target)
      assert_equal result['total']['rss_bytes'], kinds(result).values.sum
      assert_includes 1..result['malloc']['held_bytes'], result['malloc']['in_use_bytes']
      assert_operator result['ruby_heap']['live_slots'], :>, 5000
    end
  end

  def test_errors
    target = start_driver
    assert_fails 'is not an address', 'maps', target.pid, 'String', status: 2
    assert_fails 'leave out the address', 'maps', target.pid, '0x1000', '--arenas', status: 2
    assert_fails 'nothing is mapped at 0x10 ', 'maps', target.pid, '0x10'
    assert_fails 'is not Ruby', 'maps', start(['sh', '-c', 'echo ready; read line']).pid
  end
end
