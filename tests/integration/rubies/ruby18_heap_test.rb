require_relative '../support/ruby18'

class Ruby18HeapTest < IntegrationTestCase
  include Ruby18

  HOLDERS = 'ruby18/holders.rb'.freeze
  PATH = File.expand_path(HOLDERS, TARGETS)

  { 'dwarf' => :itself, 'no_symbols' => :stripped }.each do |name, form|
    on_rubies "a_dump_with_#{name}", ALL do |ruby|
      target = start_commanded(form == :stripped ? stripped(ruby) : ruby, HOLDERS)
      perform target, :collect
      await_idle target
      objects = dump(target)
      # The collector's own result, but for the line of input and what stale words on the stack kept.
      assert_includes 0..20, json('maps', target.pid)['ruby_heap']['live_slots'] - objects.size

      described = objects.map { _1.values_at('struct', 'name', 'source_file', 'source_line') }
      assert_includes described, ['proc', 'block in closure', PATH, line_of(HOLDERS, :block)]
      assert_includes described, ['method', 'greet', PATH, line_of(HOLDERS, :method)]
      assert_includes described, ['method', 'upcase', nil, nil]
      assert_equal PATH, File.readlink("/proc/#{target.pid}/fd/#{objects.filter_map { _1['fd'] }.max}")
      assert_empty %w[OBJECT CLASS ICLASS MODULE STRING ARRAY HASH STRUCT NODE SCOPE VARMAP] - objects.map { _1['type'] }
      refute_match(/a tagged string|session-/, objects.to_json)
      assert_match(/a tagged string/, dump(target, '--strings').to_json)
    end
  end

  on_rubies 'why_names_each_kind_of_holder', ALL do |ruby|
    target = start_commanded(ruby, HOLDERS)
    memprof!('dump', target.pid, '-o', dump_path)
    { 'InConstant' => 'Registry::LIST', 'InGlobal' => '$global', 'InVariable' => '@plain', 'InKey' => '@options[:handler]',
      'InMember' => '$pair.right', 'InLocal' => 'secret', 'InThread' => 'Thread.current[:job]', 'InReceiver' => '$method',
      'InEnumerator' => '$enumerator', 'InHandler' => 'handler', 'InString' => '@tag' }.each do |name, holder|
      said = memprof!('why', dump_path, name).out
      assert_includes said, "#{name}: 1 live instance"
      assert_includes said, holder
    end
    inner = JSON.parse(File.readlines(dump_path).grep(/"inner":/).first)['names']['inner']
    assert_match(/\$nested.*inner/, memprof!('why', dump_path, inner).out)
  end

  on_rubies 'leaks_and_report_gc', ALL do |ruby|
    target = start_commanded(ruby, HOLDERS)
    memprof!('attach', target.pid)
    memprof!('dump', target.pid, '-o', before = "#{dump_path}.before")
    perform target, :leak
    await_idle target
    report = report(target.pid, '--gc')
    assert_equal [500, 20_000], site(report, HOLDERS, :leak, 'Leak').values_at('retained', 'retained_bytes')
    assert_operator site(report, HOLDERS, :garbage, 'Garbage')['retained'], :<, 5
    refute_includes report['sites'].map { _1['class'] }, '(being made)'

    memprof!('dump', target.pid, '-o', dump_path)
    growing = json('leaks', before, dump_path)['growing'].first
    assert_equal ['Registry::LEAKS', 500, 500], growing.values_at('holder', 'entries_added', 'objects')
    assert_equal [PATH, line_of(HOLDERS, :leak), 'Leak', 500], growing['sites'].first.values_at('file', 'line', 'class', 'retained')
  end

  on_rubies 'dumps_of_a_busy_process', ALL do |ruby|
    target = start_commanded(ruby, HOLDERS)
    memprof!('attach', target.pid)
    target.tell(:churn)
    5.times { assert_includes dump(target).map { _1['name'] }, 'greet' }
    assert_nil Process.wait(target.pid, Process::WNOHANG)
  end

  on_rubies 'maps', ALL do |ruby|
    target = start_commanded(stripped(ruby))
    perform target, :keep
    found = json('maps', target.pid)
    assert_operator found['summary'].find { _1['kind'] == 'ruby_heap' }['rss_bytes'], :>, 60_000 * 40
    assert_includes 60_000..70_000, found['ruby_heap']['live_slots']
    assert_equal found['total']['rss_bytes'], found['summary'].sum { _1['rss_bytes'] }
    objects = dump(target)
    widget = objects.find { _1['name'] == 'Widget' }['address']
    assert_includes memprof!('maps', target.pid, objects.find { _1['class'] == widget }['address']).out, 'Widget'
  end

  private

  def dump_path = File.join(folder, 'heap.json')

  def dump(target, *options)
    refute_includes memprof!('dump', target.pid, '-o', dump_path, *options).err, 'warning'
    File.readlines(dump_path).map { JSON.parse(_1) }.select { _1['address'] }
  end
end
