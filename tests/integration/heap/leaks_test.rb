require 'yaml'
require_relative '../support/integration_test_case'
require_relative '../support/heap_target'
require_relative '../support/cgroup'

class LeaksTest < IntegrationTestCase
  include HeapTarget
  include Cgroup::Testing

  CLUSTER = 'heap/cluster.rb'.freeze

  # Each kind of leak that keeps an Item and its String: its holder, and that holder's class.
  def holders_of_items(ruby)
    { 'constant' => %w[Shop::ORDERS Array],
      'global' => %w[$events Array],
      'memo' => ['Shop::Prices → @memo', 'Hash'],
      'thread_local' => %w[Thread.current[:log] Array],
      'thread_variable' => %w[Thread.current.thread_variables[:notes] Array],
      'queue' => ruby.series < 205 ? ['Shop::JOBS.que', '(hidden Array)'] : %w[Shop::JOBS Thread::Queue],
      'closure' => ["Shop::RECORD → block at #{PATH}:#{line_of(SCRIPT, :closure)} → calls", 'Array'],
      'key' => ['Shop::SETTINGS[:hooks]["after.save"]', 'Array'],
      'secret_key' => %w[Shop::SETTINGS[*] Array],
      'member' => %w[Shop::TALLY.seen Array] }
  end

  def assert_items_found(rows, ruby)
    holders_of_items(ruby).each do |kind, (holder, class_name)|
      row = rows.delete(holder) or flunk "#{kind}: no #{holder} in #{rows.keys}"
      assert_equal [class_name, 200, 400], row.values_at('class', 'entries_added', 'objects'), kind
      sites = row['sites'].map { _1.values_at('file', 'line', 'class', 'retained') }
      assert_equal [[PATH, line_of(SCRIPT, :text), 'String', 200],
                    [PATH, line_of(SCRIPT, kind == 'memo' ? :memo : :item), 'Item', 200]], sites, kind
    end
  end

  # Kills the target once the block, which is given it and memprof's log, has returned.
  def row_after_death(duration)
    target = start_growing
    path = File.join(folder, 'leaks.json')
    result = watch(target.pid, '--verbose', '--format', 'json', '-o', path, duration:, signal: nil) do |log|
      yield target, log
      Process.kill(:KILL, target.pid)
    end
    assert_equal 1, result.status.exitstatus
    leaks = JSON.parse(File.read(path))
    assert_match(/\Athis covers only the first /, leaks['warnings'].first)
    assert_equal ['growing', 1], [leaks['verdict'], leaks['growing'].size]
    leaks['growing'].first
  end

  on_rubies(:every_kind_of_leak_by_name, Rubies::ALL + Rubies::EXTRA + Rubies::OTHER_BUILDS) do |ruby|
    target = start_growing(ruby)
    kinds = [*holders_of_items(ruby).keys, 'string', 'numbers', 'classes', 'chain', 'indexed', 'churn']
    leaks = leaks_during(target.pid) { target.ask("leak 200 #{kinds.join(' ')}") && target.ask('leak 20 threads') }
    assert_equal ['growing', nil], leaks.values_at('verdict', 'warnings')
    assert_equal leaks['growing'].map { _1['bytes'] }.sort.reverse, leaks['growing'].map { _1['bytes'] }

    rows = by_holder(leaks)
    assert_items_found rows, ruby
    figures = ->(holder, *keys) { rows.delete(holder)&.values_at(*keys) }
    # It has room to spare, so only its length shows that it grew.
    assert_equal ['String', 0, 200_000], figures['Shop::Prices → @@audit', 'class', 'objects', 'entries_added']
    assert_equal [0, 200], figures['Shop::Prices → @numbers', 'objects', 'entries_added']
    assert_equal ['Thread', 20], figures['Thread.list', 'class', 'entries_added']
    assert_equal [200], figures['Shop::KINDS', 'entries_added']
    assert_equal [200], figures['$chain', 'objects']
    assert_equal [0, 400, ['Shop::BY_NAME']], figures['Shop::BY_ID', 'objects', 'shared_objects', 'shared_with']
    assert_equal [200], figures['Shop::BY_NAME', 'entries_added']
    assert_empty rows.keys
  end

  on_rubies(:compaction_between_the_snapshots, Rubies::GENERATIONS.select { _1.series >= 207 }) do |ruby|
    target = start_growing(ruby)
    target.ask('fill 2000') && target.ask("leak 300 #{holders_of_items(ruby).keys.join(' ')}")
    before = target.ask('address_of Shop::ORDERS[150]') unless ruby.bare
    leaks = leaks_during(target.pid) do
      ["leak 200 churn #{holders_of_items(ruby).keys.join(' ')}", 'compact'].each { target.ask(_1) }
    end
    refute_equal before, target.ask('address_of Shop::ORDERS[150]') unless ruby.bare
    rows = by_holder(leaks)
    assert_items_found rows, ruby
    assert_empty rows.keys
  end

  on_rubies(:requests_in_flight_are_no_leak, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_growing(ruby)
    leaks = leaks_during(target.pid) { assert_equal 'in flight', target.ask('request 20000') }
    assert_equal ['steady', []], leaks.values_at('verdict', 'growing')
    assert_operator leaks['in_flight']['objects'], :>=, 40_000
    assert_equal 'served 20000', target.ask
  end

  def test_requests_that_use_thread_locals_are_no_leak
    target = start_growing
    leaks = leaks_during(target.pid) { target.ask('leak 200 global') && target.ask('serve 5000') }
    assert_equal ['$events'], by_holder(leaks).keys
  end

  def test_it_leaves_the_process_as_it_found_it
    target = start_growing
    code = read_only_image(target.pid)
    collections = target.ask('gc_count')
    leaks = YAML.safe_load(memprof!('leaks', target.pid, '--duration', '0.1', '--format', 'yaml').out)
    assert_equal [1, 'steady', []], leaks.values_at('memprof', 'verdict', 'growing')
    assert_equal [code, collections], [read_only_image(target.pid), target.ask('gc_count')]
    assert_includes memprof('report', target.pid).err, 'is not attached and has no recording'
  end

  def test_a_recording_that_was_running_goes_on
    target = start_growing
    memprof!('attach', target.pid)
    target.ask('leak 300 constant')
    leaks = leaks_during(target.pid) { target.ask('leak 200 constant') }
    assert_equal 400, by_holder(leaks)['Shop::ORDERS']['objects']
    profile = report(target.pid)
    assert_equal ['attached', 500], [profile['process']['state'], site(profile, SCRIPT, :item, 'Item')['allocated']]
  end

  def test_a_master_has_two_workers_examined_and_their_rows_merged
    target = start_ruby(CLUSTER)
    result = watch(target.pid) { target.ask('leak 1000') }
    master, *workers = result.out[/^Cluster +examined (.*);/, 1].split(', ')
    assert_equal [target.pid.to_s, 2], [master, (workers & target.ask('workers').split).size]
    assert_match(/^1\. SEEN \(Array\) .*^ +in processes +#{workers.join(', ')}\n.* 2,000 entries added/m, result.out)
    assert_includes result.err, '--children examines all'
    pid, address = result.err.match(/Next: `memprof why (\d+) (0x\h+)`/).captures
    assert_equal [workers.first, 'SEEN'], [pid, json('why', pid, address)['paths'].first['path']]
  end

  def test_the_death_of_a_worker_loses_nothing_else
    target = start_ruby(CLUSTER)
    dead, *living = target.ask('workers').split.map(&:to_i)
    leaks = leaks_during(target.pid, '--children') { target.ask("kill_worker #{dead}") && target.ask('leak 1000') }
    assert_equal [target.pid, dead, *living].sort, leaks['pids'].sort
    assert_equal [['SEEN', living.sort, 2000]], leaks['growing'].map { [_1['holder'], _1['pids'].sort, _1['objects']] }
    assert_equal [[line_of(CLUSTER, :store), 'observed']], leaks['growing'][0]['stores'].map { _1.values_at('line', 'evidence') }
    assert(leaks['warnings'].any?(/\Aprocess #{dead}: this covers only the first /), leaks['warnings'].inspect)
  end

  def test_a_death_before_the_second_snapshot_leaves_the_stores
    row = row_after_death('1h') { |target, _| target.ask('leak 5000 constant') }
    assert_equal ['Shop::ORDERS', 0], row.values_at('holder', 'objects')
    assert_in_delta 5000, row['entries_added'], 1
    assert_equal [PATH, 'observed'], row['stores'].first.values_at('file', 'evidence')
  end

  def test_a_death_after_a_snapshot_within_the_wait_leaves_its_rows
    row = row_after_death('9s') do |target, log|
      target.ask('leak 5000 constant')
      log.each_line.find { _1.include?('Shop::ORDERS') }
    end
    assert_equal ['Shop::ORDERS', 5000, 10_000], row.values_at('holder', 'entries_added', 'objects')
    assert_equal [PATH, 'observed'], row['stores'].first.values_at('file', 'evidence')
  end

  def test_fail_gives_3_only_for_growth
    target = start_growing
    assert_equal 0, watch(target.pid, '--fail') { nil }.status.exitstatus
    result = watch(target.pid, '--fail') { target.ask('leak 500 constant') }
    assert_equal 3, result.status.exitstatus
    assert_match(/^Verdict +growing: 1 holder\nCaution +The wait was too short/, result.out)
  end

  def test_the_time_until_the_memory_limit
    target = start([*cgroup(memory: 1 << 30).prefix, *Rubies::DEBIAN.command, PATH])
    leaks = leaks_during(target.pid) { target.ask('leak 5000 constant') }
    assert_equal 1 << 30, leaks['limit_bytes']
    assert_in_epsilon (1 << 30) * 3600.0 / leaks['growing'].first['bytes_per_hour'], leaks['seconds_to_limit'], 0.2
    assert_match(/^Limit +If this growth goes on, the memory limit of 1.0 GiB is reached in \w/,
                 watch(target.pid) { target.ask('leak 5000 constant') }.out)
  end

  def test_an_inferred_line_says_so
    target = start_growing
    out = watch(target.pid) { target.ask('leak 500 chain') }.out
    assert_match(/^ +probably at +\S+:\d+  'chain' => .*\n +\(inferred from where the entries were allocated\)$/, out)
    refute_includes out, 'added to'
  end

  def test_sigterm_ends_the_wait_as_ctrl_c_does
    target = start_growing
    result = watch(target.pid, '--format', 'json', signal: :TERM) { target.ask('leak 500 memo') }
    assert_predicate result.status, :success?
    leaks = JSON.parse(result.out)
    assert_equal [true, [], []], leaks.values_at('window_too_short', 'bounded', 'findings')
    store = leaks['growing'].first['stores'].first
    assert_equal [PATH, line_of(SCRIPT, :memo), '@memo[number] ||= Item.new(number) # @memo'] * 2,
                 store.values_at('file', 'line', 'source', 'app_file', 'app_line', 'app_source')
    assert_equal [PATH, line_of(SCRIPT, :memo)], store['frames'].first.values_at('file', 'line')
  end

  def test_keys_that_look_like_data_need_asking_for
    target = start_growing
    hidden = watch(target.pid) { target.ask('leak 200 secret_key') }
    assert_includes hidden.out, "\n1. Shop::SETTINGS[*] (Array) "
    assert_match(/400 new objects, 200 entries added; Array (0x\h+)$/, hidden.out)
    assert_includes hidden.err, "Next: `memprof why #{target.pid} #{hidden.out[/0x\h+/]}`"
    assert_includes watch(target.pid, '--strings') { target.ask('leak 200 secret_key') }.out, '["kT3xQ9zLm2Vw8RbN"]'
  end

  def test_growth_outside_the_ruby_heap_is_said
    target = start_growing
    target.ask('native 1')
    leaks = leaks_during(target.pid) { target.ask('native 64') }
    assert_equal 'steady', leaks['verdict']
    assert_operator leaks['rss']['outside_heap_bytes'], :>, 60 << 20
    assert_equal [['native', target.pid, leaks['note']]], leaks['findings'].map { _1.values_at('kind', 'pid', 'text') }
    result = watch(target.pid, '--fail') { target.ask('native 64') }
    assert_equal 3, result.status.exitstatus
    assert_match(/^Verdict +no leaking holder was found, but memory grew .*^1\. 6\d\.\d MiB of growth .*growing\.rb:\d+$/m, result.out)
  end

  def test_a_list_a_million_deep
    target = start_growing
    target.ask('leak 500000 chain')
    leaks = leaks_during(target.pid) { target.ask('leak 500000 chain') }
    assert_equal [['$chain', 500_000]], leaks['growing'].map { _1.values_at('holder', 'objects') }
    paths = json('why', target.pid, 'Link')['paths']
    assert_equal [['$chain → @following → …', 999_998], ['$chain', 1], ['$chain → @following', 1]],
                 paths.map { _1.values_at('path', 'objects') }
  end

  on_rubies(:two_dumps_of_memprofs, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_growing(ruby)
    memprof!('attach', target.pid)
    before = dump(target, 'before.json')
    target.ask("leak 200 #{holders_of_items(ruby).keys.join(' ')}")
    after = dump(target, 'after.json')
    rows = by_holder(json('leaks', before, after))
    assert_equal [nil, [], []], rows['$events'].values_at('bytes_per_hour', 'pids', 'stores')
    result = memprof('leaks', before, after, '--fail')
    assert_equal 3, result.status.exitstatus
    assert_match(/^\d+\. \$events \(Array\) grew by [\d.]+ KiB$/, result.out)
    assert_items_found rows, ruby
    assert_empty rows.keys
  end

  on_rubies(:two_dumps_of_rubys_own, WITH_LIBRARY) do |ruby|
    target = start_growing(ruby)
    before = dump_by_ruby(target, 'before.json')
    target.ask('leak 500 memo churn')
    rows = json('leaks', before, dump_by_ruby(target, 'after.json'))['growing']
    assert_equal [['Shop::Prices → (Hash)', 500, 1000]], rows.map { _1.values_at('holder', 'entries_added', 'objects') }
  end

  def test_wrong_usage
    { %w[leaks] => /needs a process id or two dumps/, %w[leaks one.json] => /two dumps, not 'one.json' alone/,
      %w[leaks a b --duration 1] => /go with a process id/, %w[leaks 1 --format pprof] => /--format takes/,
      %w[leaks a b --children] => /go with a process id/, %w[why 1] => /an address, a class or a holder/, %w[why 1 0xzz] => /neither a class nor an address/,
      %w[dump 1] => /needs -o FILE/ }.each do |arguments, message|
      result = memprof(*arguments)
      assert_equal 2, result.status.exitstatus, arguments
      assert_match message, result.err
    end
  end
end
