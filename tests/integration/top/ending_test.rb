require_relative '../support/top_test_case'

# However `top` ends, the process is as it was before.
class TopEndingTest < TopTestCase
  def assert_detaches(**options)
    target = start_shown
    image = read_only_image(target.pid)
    open_top(target.pid, **options)
    refute_equal image, read_only_image(target.pid)
    pid = command_pid
    yield pid
    wait_until('top has ended') { !File.exist?("/proc/#{pid}/exe") }
    wait_until('nothing is left') { state_files.empty? && keepers.empty? }
    assert_equal image, read_only_image(target.pid)
    order target, 'often 1000'
    assert_predicate target.finish, :success?
  end

  %w[q C-c].each do |key|
    define_method("test_#{key}") do
      assert_detaches do
        press key
        assert_ends 'Detached from process', 'Next: `memprof leaks'
      end
    end
  end

  %w[TERM HUP QUIT].each do |signal|
    define_method("test_SIG#{signal}") do
      assert_detaches do |pid|
        Process.kill(signal, pid)
        assert_ends 'Detached from process'
      end
    end
  end

  def test_SIGKILL = assert_detaches { Process.kill(:KILL, _1) }

  def test_a_lost_terminal = assert_detaches { lose_terminal }

  def test_a_lost_terminal_that_sends_no_signal_while_paused
    assert_detaches(through: %w[setsid --wait]) do
      press 'p'
      await_screen('PAUSED')
      lose_terminal
    end
  end

  def test_a_terminal_that_takes_no_output
    assert_detaches do |pid|
      press 'C-s'
      wait_until('top is stuck in write') { File.read("/proc/#{pid}/syscall").start_with?('1 ') }
      Process.kill(:TERM, pid)
    end
  end

  def test_a_recording_that_was_there_is_left_running
    target = start_shown
    memprof!('attach', target.pid)
    order target, 'often 3000'
    open_top(target.pid)
    await_screen(/ 3,000 .*Churned/)
    press 'q'
    assert_ends 'is still being recorded'
    assert attached?(target.pid)
    assert_equal 3000, site(report(target.pid), SCRIPT, :churned, 'Churned')['allocated']
  end

  def test_options_that_would_have_no_effect_are_refused
    target = start_shown
    memprof!('attach', target.pid)
    open_terminal(MEMPROF, 'top', target.pid, '--stacks', 'all', columns: 200)
    assert_ends '--stacks would have no effect', status: 1
    assert attached?(target.pid)
  end

  def test_the_profile_is_saved_on_request
    target = start_shown
    open_top(target.pid, '-o', 'kept.memprof')
    order target, 'often 3000'
    press 'q'
    assert_ends 'The profile is saved in'
    assert_equal 3000, site(report("#{folder}/kept.memprof"), SCRIPT, :churned, 'Churned')['allocated']
  end

  def test_the_last_figures_stay_when_the_process_exits
    target = start_shown
    open_top(target.pid)
    target.tell('often 3000')
    target.finish
    await_screen('EXITED', / 3,000 .*Churned/)
    press 'q'
    assert_ends 'has exited'
    assert_empty state_files
  end

  def test_a_detach_from_elsewhere_keeps_its_profile
    target = start_shown
    open_top(target.pid)
    order target, 'often 3000'
    memprof!('detach', target.pid)
    memprof!('attach', target.pid)
    await_screen('DETACHED')
    press 'q'
    assert_ends 'was ended elsewhere'
    assert attached?(target.pid)
    assert_equal 2, state_files.grep(/\.memprof\z/).size
  end

  def test_refusals_come_before_any_attach
    target = start_shown
    { [] => [1, 'top needs a terminal'],
      %w[--interval 1ms] => [2, '--interval takes 100ms or more'],
      %w[--by stack] => [2, '--by takes site|class|file|gem|app,'],
      %w[--sort size] => [2, '--sort takes bytes|'] }.each do |options, (status, message)|
      result = memprof('top', target.pid, *options)
      assert_equal [status, ''], [result.status.exitstatus, result.out]
      assert_includes result.err, message
    end
    open_terminal(MEMPROF, 'top', target.pid, env: { 'TERM' => 'dumb' })
    assert_ends 'TERM is dumb', status: 1
    refute_path_exists state_folder
  end
end
