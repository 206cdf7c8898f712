require_relative '../support/fault_test_case'
require_relative '../support/commanded'
require_relative '../support/tracing'

class TracersTest < FaultTestCase
  include Commanded
  include Tracing

  def memalign_calls = traced('malloc').dig('memalign', 'calls')

  as_each_user(:hooks_keep_errno_arguments_and_results) do
    start_evaluator("require '#{extension('native_calls')}'", ruby: QUICK_RUBY)
    plain = evaluate('outcomes')
    trace('all')
    assert_equal plain, evaluate('outcomes')
    assert_equal 2, traced('fd')['sendmsg']['calls']
    memprof!('detach', target.pid)
    assert_equal plain, evaluate('outcomes')
  end

  as_each_user(:detach_and_attach_while_threads_are_blocked_in_hooks) do
    start_evaluator("require 'io/nonblock'", ruby: QUICK_RUBY)
    code = code_of(target.pid)
    trace('all')
    ends = evaluate(<<~RUBY)
      pipes = Array.new(3) { IO.pipe.each { _1.nonblock = false } }
      threads = pipes.map { |reader, _| Thread.new { reader.read(4) } }
      finish = ->(index) { pipes[index][1].syswrite('done') && threads[index].value }
      pipes.map { _1[0].fileno }
    RUBY
    wait_until('they are in read()') do
      calls = Dir.glob("/proc/#{target.pid}/task/*/syscall").map { File.read(_1).split.first(2) }
      ends.all? { calls.include?(['0', format('%#x', _1)]) }
    end
    assert_keeps_state(target.pid) { memprof!('detach', target.pid) }
    assert_code code, target.pid
    assert_equal 'done', evaluate('finish[0]')
    trace('all')
    assert_equal 'done', evaluate('finish[1]')
    # That read began in another recording, so only the command's can be in this one.
    assert_includes [0, "#{'finish[1]'.dump}\n".size], column(traced('fd')['files'], 'file', 'read_bytes')['(pipe)']
    memprof!('detach', target.pid)
    assert_equal 'done', evaluate('finish[2]')
    assert_predicate target.finish, :success?
  end

  as_each_user(:libraries_come_and_go_with_no_keeper) do
    library = extension('native_calls', '-Wl,-z,relro,-z,now')
    start_evaluator("require 'fiddle'")
    code = code_of(target.pid)
    trace('malloc')
    kill_keeper
    use = <<~RUBY
      handle = Fiddle.dlopen('#{library}')
      Fiddle::Function.new(handle['Init_native_calls'], [], Fiddle::TYPE_VOID, need_gvl: true).call
      allocate(10)
    RUBY
    execute("300.times { #{use}; handle.close }")
    refute_includes File.read("/proc/#{target.pid}/maps"), library
    execute(use)
    assert_equal 3010, memalign_calls
    memprof!('detach', target.pid)
    assert_equal code, code_of(target.pid).slice(*code.keys)
    assert_match(/is not attached/, memprof('detach', target.pid).err)
    execute('allocate(10); handle.close')
  end

  as_each_user(:a_library_that_is_loaded_during_the_attach_is_hooked, [TestUser::PRESENT]) do
    start_evaluator(ruby: QUICK_RUBY)
    attach = memprof_in_background('attach', target.pid, '--trace', 'malloc', fault: 'freeze-after-planning')
    assert_predicate await(attach, Process::WUNTRACED), :stopped?
    execute("require '#{extension('native_calls')}'")
    Process.kill(:CONT, attach)
    assert_predicate await(attach), :success?
    execute('Object.new')
    execute('allocate(7)')
    assert_equal 7, memalign_calls
  end

  as_each_user(:a_forked_child_counts_only_once_it_is_attached) do
    start_evaluator("require '#{extension('native_calls')}'", ruby: QUICK_RUBY)
    code = code_of(target.pid)
    trace('all')
    child = evaluate(<<~RUBY)
      asks, answers = IO.pipe, IO.pipe
      system('true', out: File::NULL)
      fork { answers[1].puts(allocate(5)) while asks[0].gets }
    RUBY
    in_child = 'asks[1].puts; answers[0].gets'
    execute("allocate(1); #{in_child}")
    memprof!('attach', child, '--trace', 'malloc')
    execute(in_child)
    assert_equal [1, 5], [memalign_calls, report(child)['tracers']['malloc']['memalign']['calls']]
    memprof!('detach', child)
    assert_code code, child
  end

  as_each_user(:cycles_against_threads_that_keep_calling_hooks) do
    start_evaluator(<<~RUBY, ruby: QUICK_RUBY)
      busy = true
      text = 'x' * 2000
      echo = -> { IO.pipe { |reader, writer| Thread.new { writer.write(text) }.join && reader.read(2000) } }
      threads = Array.new(3) { Thread.new { (echo.call == text or abort) while busy } }
    RUBY
    code = code_of(target.pid)
    %w[all malloc fd gc all].each do |list|
      trace(list)
      memprof!('reset', target.pid)
      memprof!('detach', target.pid)
    end
    execute('busy = false; threads.each(&:join)')
    assert_code code, target.pid
    assert_predicate target.finish, :success?
  end

  as_each_user(:memprof_is_killed_among_the_slots, [TestUser::PRESENT]) do
    assert_unharmed(Tracing::SCRIPT, ruby: QUICK_RUBY) do |started|
      @target = started
      code = code_of(target.pid)
      (10..).step(EVERY_STEP ? 1 : 17) do |step|
        finished = memprof('attach', target.pid, '--trace', 'all', fault: "kill-at-#{step}").status.success?
        memprof('detach', target.pid, fault: "kill-at-#{step / 2}")
        assert_equal 3, evaluate("File.write(File::NULL, 'x' * 3)")
        assert_detach_restores code, target.pid, "step #{step}"
        break if finished
      end
    end
  end
end
