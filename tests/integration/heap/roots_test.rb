require_relative '../support/integration_test_case'
require_relative '../support/compiling'
require_relative '../support/heap_target'

# A snapshot has what a full GC would keep, or else says that it does not.
class RootsTest < IntegrationTestCase
  include Compiling
  include HeapTarget

  # The ways of holding that may keep nothing.
  WEAK = %w[Autoload CompiledCode Dropped ObjectId WeakKeyMapKey WeakMap WeakMapValue].freeze
  SHORTFALL = /a full GC would keep at least (\d+) more objects than the snapshot reached/

  def start_holding(ruby = Rubies::DEBIAN)
    extension = compile('holding.so', '-shared', '-fPIC', 'heap/holding.c') unless ruby.bare
    start_ruby('heap/roots.rb', *extension, ruby:, chdir: folder, env: { 'RUBYOPT' => '--disable-gems' })
  end

  def held_in(path)
    objects = objects_in(path)
    names = objects.select { _1['name']&.start_with?('Held::') }.to_h { [_1['address'], _1['name'].delete_prefix('Held::')] }
    names.values.to_h { [_1, 0] }.merge(objects.filter_map { names[_1['class']] if _1['type'] == 'OBJECT' }.tally)
  end

  # The snapshot comes first, so that it has to tell the garbage apart by itself.
  def assert_agrees_with_gc(target, may_warn: nil)
    result = memprof!('dump', target.pid, '-o', "#{folder}/heap.json")
    assert_empty result.err.lines.grep(/warning/i).grep_v(may_warn)
    expected = target.ask('counts_after_gc').split.to_h { _1.split('=') }.transform_values(&:to_i)
    assert_empty expected.select { |_, count| count < 20 }.keys - WEAK
    assert_equal({}, held_in("#{folder}/heap.json").reject { |name, count| expected[name] == count })
    assert_equal expected.keys.sort, held_in("#{folder}/heap.json").keys.sort
  end

  on_rubies(:every_root_and_holder_keeps_what_the_gc_keeps) do |ruby|
    target = start_holding(ruby)
    target.ask('hold_in_every_way')
    assert_agrees_with_gc(target)
  end

  on_rubies(:ractors_keep_what_the_gc_keeps, Rubies::GENERATIONS.select { _1.series >= 300 }) do |ruby|
    target = start_holding(ruby)
    target.ask('hold_in_ractors')
    # Naming allocates, and a GC step that this brings on waits for Ractors that the copy lacks.
    assert_agrees_with_gc(target, may_warn: /some names are missing/)
  end

  on_rubies(:a_finalizer_that_holds_its_object_is_a_leak, Rubies::GENERATIONS) do |ruby|
    target = start_holding(ruby)
    leaks = leaks_during(target.pid) { target.ask('500.times { Upload.new }') }
    assert_match(/\A\(finalizers\) → block at \S+roots.rb:\d+\z/, by_holder(leaks).keys.join)
    assert_equal 500, leaks['growing'][0]['sites'].find { _1['class'] == 'Upload' }['retained']
    target.ask('4500.times { Upload.new }; GC.start')
    assert_equal [5000, nil], json('why', target.pid, 'Upload').values_at('objects', 'warnings')
  end

  on_rubies(:finalizers_are_found_in_rubys_own_dumps, WITH_LIBRARY & Rubies::GENERATIONS) do |ruby|
    target = start_holding(ruby)
    target.ask('GC.start; dump_all("before.json"); 500.times { Upload.new }; GC.start; dump_all("after.json")')
    assert_equal [500, nil], json('why', "#{folder}/after.json", 'Upload').values_at('objects', 'warnings')
    assert_match(/\A\((inferred )?finalizers\) → \(Proc\)\z/, by_holder(json('leaks', "#{folder}/before.json", "#{folder}/after.json")).keys.join)
  end

  on_rubies(:a_walk_that_misses_objects_warns, Rubies::GENERATIONS) do |ruby|
    target = start_holding(ruby)
    target.ask('apart { kept(wrap_for_gc_only(Array.new(3000) { Holder.new })) }; GC.start; GC.disable')
    count = target.ask('GC.count.to_s')
    assert_includes 2000..3100, json('why', target.pid, 'Holder')['warnings'].join[SHORTFALL, 1].to_i
    assert_match(/the last GC kept \d+ more objects .* too little memory to check/,
                 json('why', target.pid, 'Holder', env: { 'MEMPROF_FAULT' => 'no-room-for-gc' })['warnings'].join)
    assert_equal count, target.ask('GC.count.to_s')
  end

  on_rubies(:dropping_much_since_the_last_gc_is_no_cause_for_a_warning, Rubies::GENERATIONS) do |ruby|
    target = start_holding(ruby)
    ['GC.start', 'GC.start(immediate_sweep: false)', 'GC.start(immediate_mark: false, immediate_sweep: false)'].each do |gc|
      target.ask("$list = Array.new(30_000) { Holder.new }; GC.start; #{gc}; $list = nil")
      assert_nil json('why', target.pid, 'Holder')['warnings'], gc
    end
  end

  def test_objects_that_no_root_of_a_dump_reaches_are_mentioned
    target = start_holding
    target.ask('GC.start; dump_all("before.json")')
    target.ask('apart { kept(wrap_for_gc_only(Array.new(3000) { Holder.new })) }; GC.start; dump_all("after.json")')
    before, after = %w[before after].map { "#{folder}/#{_1}.json" }
    assert_match(/no root reaches 3,000 more instances/, json('why', after, 'Holder')['warnings'].join)
    assert_match(/no root reaches, .* 3,000 more instances of Holder/, json('leaks', before, after)['warnings'].join)
    assert_nil json('leaks', after, after)['warnings']
    holder = objects_in(after).find { _1['name'] == 'Holder' && !_1['singleton'] }['address']
    instance = objects_in(after).find { _1['type'] == 'OBJECT' && _1['class'] == holder }['address']
    assert_match(/is in the dump, but no root reaches it/, memprof('why', after, instance).err)
  end

  def test_leaks_warns_when_only_the_first_snapshot_was_incomplete
    target = start_holding
    target.ask('kept(wrap(Array.new(500) { Holder.new })); break_marking(true)')
    leaks = leaks_during(target.pid) { target.ask('break_marking(false)') }
    assert_match(/the references of 1 of the objects could not be read/, leaks['warnings'].join)
    assert_nil json('why', target.pid, 'Holder')['warnings']
  end

  def test_leaks_warns_when_the_tables_were_full
    target = start_holding
    leaks = leaks_during(target.pid, '--max-memory', '8M') do
      # The names of these files alone take more than that.
      target.ask('40_000.times { |number| kept(eval("Holder.new", nil, number.to_s.ljust(250, "x"))) }')
    end
    assert_includes leaks['growing'][0]['sites'].map { _1['file'] }, '(unattributed)'
    assert_match(/tables were full.*--max-memory/, leaks['warnings'].join)
  end
end
