require 'yaml'
require_relative '../support/on_request'

class ListInspectTest < IntegrationTestCase
  include OnRequest

  def test_list_shows_processes_and_recordings
    assert_includes memprof!('list').out, 'There are no recordings.'
    idle = start_idle
    other = start(['sh', '-c', 'echo ready; read line'])
    live, detached, exited = Array.new(3) { start_recorded }
    memprof!('detach', detached.pid)
    exited.finish
    wait_until('only the live recording has a keeper') { keepers.size == 1 }

    list = json('list')
    processes = list['processes'].to_h { [_1['pid'], _1.values_at('ruby', 'attached')] }
    assert_equal [[RUBY_VERSION, false], [RUBY_VERSION, true], [RUBY_VERSION, false], nil, nil],
                 processes.values_at(*[idle, live, detached, exited, other].map(&:pid))
    assert_equal [[live.pid, 'attached'], [detached.pid, 'detached'], [exited.pid, 'exited']],
                 list['recordings'].map { _1.values_at('pid', 'state') }
    assert_equal 1000, widgets(report(list['recordings'][1]['file']))
    assert_equal list['recordings'], YAML.safe_load(memprof!('list', '--format', 'yaml').out)['recordings']
    assert_match(/^ *#{live.pid} +#{RUBY_VERSION} .* attached .*#{SCRIPT}/, memprof!('list').out)
  end

  def test_a_title_cannot_disturb_the_terminal
    target = start(['/usr/bin/ruby', '-e', '$0 = "a\e[2J\nb\xff"; puts "ready"; $stdout.flush; gets'])
    assert_match(/^ *#{target.pid} .* a\\x1B\[2J\\x0Ab\\xFF$/, memprof!('list').out)
  end

  on_rubies 'inspect_changes_nothing', Rubies::EACH_BUILD do |ruby|
    target = start_idle(ruby: ruby)
    assert_untouched(target) do
      found = json('inspect', target.pid)
      assert_equal ruby.series, found['process']['ruby'].split('.').then { _1[0].to_i * 100 + _1[1].to_i }
      assert_equal [true, nil, false], [*found.values_at('attachable', 'obstacle'), found['process']['attached']]
      assert_includes 2..13, found['hooks'].count { _1['purpose'] == 'allocation' }
    end
    refute_path_exists state_folder
  end

  def test_inspect_in_each_format
    pid = start_idle.pid
    found = json('inspect', pid)
    assert_equal found, YAML.safe_load(memprof!('inspect', pid, '--format', 'yaml').out)
    assert_equal ['shared', 'dynsym', 'builtin', false], found['vm'].values_at('linking', 'symbols', 'layout', 'dwarf')
    assert_includes Open3.capture2('readelf', '--notes', found['vm']['module']).first, found['vm']['build_id']
    text = memprof!('inspect', pid).out
    found['hooks'].each { assert_includes text, _1['address'] }
    assert_match(/^Attach +would work/, text)

    memprof!('attach', pid)
    attached = json('inspect', pid)
    assert_equal [found['hooks'], false, true], [*attached.values_at('hooks', 'attachable'), attached['process']['attached']]
    assert_includes attached['obstacle'], 'already attached'
  end
end
