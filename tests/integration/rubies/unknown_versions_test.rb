require_relative '../support/counting'
require_relative '../support/workload'

# A Ruby that the built-in table does not know is counted as well as one that it does.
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

  on_rubies 'a_release_from_the_future', Rubies::ALL.select { _1.name == "conda-#{Rubies::CONDA.last}" } do |ruby|
    future = ruby.dup.tap { _1.command = ['env', "LD_PRELOAD=#{library_with_version(ruby, '9.9.9')}", *ruby.command] }
    report = record('counting/mixed.rb', ruby: future)
    assert_equal %w[9.9.9 api], [report['process']['ruby'], report['recording']['layout']]
    assert_workload report, ruby
  end

  private

  def library_with_version(ruby, version)
    original = Dir.glob(File.expand_path('../../lib/libruby.so.*', ruby.command.first)).first
    offset = Open3.capture2('nm', '--dynamic', original).first[/^(\h+) R ruby_version$/, 1].hex
    bytes = File.binread(original)
    assert_match(/\A\d\.\d\.\d+\0/, bytes[offset, 8])
    bytes[offset, version.size + 1] = "#{version}\0"
    File.join(folder, 'libruby.so').tap { File.binwrite(_1, bytes) }
  end
end
