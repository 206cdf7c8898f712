require_relative '../support/on_request'

class AttachDetachTest < IntegrationTestCase
  include OnRequest

  # The target runs no Ruby between each attach and detach but for the one request.
  on_rubies 'code_and_got_are_restored' do |ruby|
    target = start_idle(ruby: ruby)
    assert_equal 'done', target.ask(10)
    before = read_only_image(target.pid)
    [nil, 700].each do |count|
      memprof!('attach', target.pid)
      refute_equal before, read_only_image(target.pid)
      target.ask(count) if count
      memprof!('detach', target.pid)
      assert_equal before, read_only_image(target.pid)
      assert_equal [count], [widgets(report(target.pid))]
    end
    assert_equal 'done', target.ask(10)
    assert_predicate target.finish, :success?
  end

  on_rubies 'a_ruby_that_was_only_just_spawned', Rubies::GENERATIONS do |ruby|
    target = start_ruby(SCRIPT, ruby: ruby, ready: false)
    memprof!('attach', target.pid)
    assert_equal %w[ready done], [target.read_line, target.ask(900)]
    memprof!('detach', target.pid)
    report = report(target.pid)
    assert_equal [900, nil], [widgets(report), report['warnings']]
    assert_equal report['objects']['allocated'], report['objects']['vm_allocated']
    refute_equal 'api', report['recording']['layout']
  end

  def test_an_idle_recording_claims_nothing
    target = start_idle
    target.ask(0)
    wait_until('the target is idle') { File.read("/proc/#{target.pid}/syscall").match?(/\A\d/) }
    memprof!('attach', target.pid)
    memprof!('detach', target.pid)
    report = report(target.pid)
    assert_equal [0, nil, []], [*report['objects'].values_at('allocated', 'vm_allocated'), report['sites']]
  end

  def test_each_command_says_what_to_do_next
    pid = start_idle.pid
    { attach: "`memprof detach #{pid}`", reset: "`memprof report #{pid}`", detach: "`memprof report #{pid}`" }
      .each do |command, advice|
      result = memprof!(command, pid)
      assert_empty result.out
      assert_includes result.err, advice
    end
  end

  def test_a_thread_id_stands_for_its_process
    target = start(['/usr/bin/ruby', '-e', 'Thread.new { sleep }.join(0.01); puts "ready"; $stdout.flush; gets'])
    thread = (Dir.children("/proc/#{target.pid}/task").map(&:to_i) - [target.pid]).first
    assert_includes memprof!('attach', thread).err, "process #{target.pid} "
    assert_equal target.pid, report(thread)['process']['pid']
    memprof!('detach', thread)
    assert_equal 'detached', report(thread)['process']['state']
  end

  def test_reset_starts_again_from_zero
    target = start_recorded
    memprof!('reset', target.pid)
    assert_nil widgets(report(target.pid))
    target.ask(2500)
    memprof!('detach', target.pid)
    report = report(target.pid)
    assert_equal 2500, widgets(report)
    assert_equal report['objects']['allocated'], report['objects']['vm_allocated']
  end
end
