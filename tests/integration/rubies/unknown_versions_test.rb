require_relative '../support/counting'
require_relative '../support/workload'

# A Ruby that the built-in table does not know is counted as well as one that it does, and one that
# was never tested is refused.
class UnknownVersionsTest < IntegrationTestCase
  include Counting
  include Workload

  NO_TABLE = { 'MEMPROF_FAULT' => 'no-builtin-layout' }.freeze
  FROM_2_5 = Rubies::ALL.select { _1.series >= 205 }

  on_rubies 'without_the_table', FROM_2_5 do |ruby|
    target = start_measured('rubies/everything.rb', ruby: ruby)
    layout = ruby.bare ? 'dwarf' : 'api'
    assert_equal layout, json('inspect', target.pid, env: NO_TABLE)['vm']['layout']

    # The offsets that the first recording found must still be there for the second.
    memprof!('attach', target.pid, env: NO_TABLE)
    assert_equal 'ready', target.ask
    memprof!('detach', target.pid)
    memprof!('attach', target.pid, '--stacks', 'all', env: NO_TABLE)
    assert_equal 'ready', target.ask
    memprof!('detach', target.pid)

    report = report(target.pid)
    assert_exact_totals Integer(target.ask), report
    assert_equal layout, report['recording']['layout']
    assert_workload report, ruby
    assert_equal({ 'String' => 500 }, classes_at(report, 'rubies/everything.rb', :literal))
    stack = report(target.pid, '--by', 'stack')['stacks'].find { _1['class'] == 'Workload::Point' }
    assert_includes stack['frames'].map { _1['method'] }, 'Workload.values'
  end

  NEWEST = Rubies::EACH_BUILD.reject(&:bare).max_by(&:series)
  FLAG = '--untested-ruby'.freeze
  UNTESTED = /Ruby 4\.1\.0, which is newer than any that this memprof was tested on/

  def test_every_command_refuses_a_newer_ruby
    target = start_ruby('native/driver.rb', ruby: with_version('4.1.0'))
    image = read_only_image(target.pid)
    [%w[attach], %w[leaks], %w[why PID String], ['dump', 'PID', '-o', "#{folder}/heap.json"]].each do |words|
      assert_refused(UNTESTED, *(words.one? ? [*words, target.pid] : words.map { _1.sub(/\APID\z/, target.pid.to_s) }))
    end
    on_terminal, = Open3.capture2e(memprof_env.merge('TERM' => 'xterm'), 'script', '-qec', "#{MEMPROF} top #{target.pid}", File::NULL)
    assert_includes on_terminal, FLAG
    assert_equal image, read_only_image(target.pid)
    assert_match(/#{UNTESTED}.*#{FLAG}/m, memprof('run', '--', *with_version('4.1.0').command, '-e', '1').err)

    inspection = json('inspect', target.pid)
    assert_equal [false, false], [inspection['attachable'], inspection['vm']['tested']]
    assert_match UNTESTED, inspection['obstacle']
    assert json('inspect', target.pid, FLAG)['attachable']
    assert_match(/heap pages were not found/, json('maps', target.pid)['warnings'].join)

    memprof!('attach', target.pid, FLAG)
    assert_refused UNTESTED, 'report', target.pid, '--gc'
    assert_match UNTESTED, memprof!('report', target.pid, '--gc', FLAG).err
  end

  def test_an_unknown_version_is_refused
    assert_refused(/a Ruby of unknown version/, 'attach', start_ruby('native/driver.rb', ruby: with_version('next')).pid)
  end

  def test_an_untested_ruby_is_read_through_its_api_alone
    target = start_ruby('native/driver.rb', ruby: with_version('4.1.0'))
    assert_match(/#{UNTESTED}.*Missing: .*Unchecked: /m, memprof!('attach', target.pid, FLAG, '--native', '--children').err)
    target.ask('$kept = Array.new(5000) { widget }; "x" * MEGABYTE; 1')
    report = report(target.pid)
    assert_equal %w[4.1.0 api], [report['process']['ruby'], report['recording']['layout']]
    assert_equal 5000, site(report, 'native/driver.rb', :widget, 'Widget')['allocated']
    assert_match(/native tracer, Ruby's frames are missing/, report['warnings'].join)

    child = Integer(target.ask('fork { sleep }'))
    wait_until('the keeper has adopted the child') { json('inspect', child)['process']['attached'] }
  end

  def test_a_missing_function_costs_only_its_own_feature
    jobs = %w[rb_postponed_job_register_one rb_postponed_job_trigger]
    cases = { %w[rb_id2str] => true, %w[rb_profile_frames] => true, %w[rb_gc_stat] => false, jobs => false }
    cases[jobs.first(1)] = true if NEWEST.series >= 303
    cases.each do |names, is_checked|
      env = { 'MEMPROF_FAULT' => names.map { "no-#{_1}" }.join(',') }
      target = start_ruby('native/driver.rb', ruby: NEWEST)
      missing = json('inspect', target.pid, env: env)['vm']['missing_functions'].map { _1['function'] }
      assert_equal names == jobs.first(1) ? [] : names.first(1), missing
      missing.each { assert_match(/^Missing +#{_1}, so /, memprof!('inspect', target.pid, env: env).out) }
      memprof!('attach', target.pid, env: env)
      target.ask('Array.new(5000) { widget }.size')
      report = report(target.pid)
      assert_equal [is_checked, 'builtin'], [!report['objects']['vm_allocated'].nil?, report['recording']['layout']], names
    end
  end

  private

  def assert_refused(reason, *arguments)
    result = memprof(*arguments)
    assert_match(/#{reason}.*#{FLAG}/m, result.err, arguments)
    refute_predicate result.status, :success?
  end

  def with_version(version)
    original = Open3.capture2('ldd', NEWEST.command.first).first[/libruby\S* => (\S+)/, 1]
    offset = Open3.capture2('nm', '--dynamic', original).first[/^(\h+) R ruby_version$/, 1].hex
    bytes = File.binread(original)
    assert_match(/\A\d\.\d\.\d+\0/, bytes[offset, 8])
    bytes[offset, version.size + 1] = "#{version}\0"
    library = File.join(folder, 'libruby.so')
    File.binwrite(library, bytes) unless File.exist?(library)
    # RubyGems loads rbconfig, which in Debian's Ruby checks the version.
    NEWEST.dup.tap { _1.command = ['env', "LD_PRELOAD=#{library}", *NEWEST.command, '--disable-gems'] }
  end
end
