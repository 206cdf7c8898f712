require_relative '../support/fault_test_case'
require_relative '../support/commanded'
require_relative '../support/tracing'

class TracersTest < FaultTestCase
  include Commanded
  include Tracing

  def evaluator(&block)
    assert_unharmed(Tracing::SCRIPT, ruby: QUICK_RUBY) do |started|
      @target = started
      block.call
    end
  end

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
    evaluator do
      execute("require 'io/nonblock'")
      code = code_of(target.pid)
      trace('all')
      execute(<<~RUBY)
        pipes = Array.new(3) { IO.pipe.each { _1.nonblock = false } }
        threads = pipes.map { |reader, _| Thread.new { reader.sysread(10) } }
        Thread.pass until threads.all?(&:stop?)
        finish = ->(index) { pipes[index][1].syswrite('done') && threads[index].value.tap { pipes[index].each(&:close) } }
      RUBY
      wait_until('they are in read') { Dir.glob("/proc/#{target.pid}/task/*/syscall").count { File.read(_1).match?(/\A(0|7|271) /) } >= 4 }
      memprof!('detach', target.pid)
      assert_code code, target.pid
      assert_equal 'done', evaluate('finish[0]')
      trace('all')
      assert_equal 'done', evaluate('finish[1]')
      execute('[]')
      # The read that got "done" began in another recording, so only whole commands are counted.
      assert_includes [0, 12].map { _1 + "#{"[]\nnil".dump}\n".size }, traced('fd')['read']['actual']
      memprof!('detach', target.pid)
      assert_equal 'done', evaluate('finish[2]')
      execute('sleep 0.01 while Dir.children("/proc/self/task").size > 1')
    end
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
    evaluator do
      code = code_of(target.pid)
      execute(<<~RUBY)
        busy = true
        threads = Array.new(3) do
          Thread.new { IO.pipe { |reader, writer| Thread.new { writer.write('x' * 2000) }.join && reader.read(2000) } while busy }
        end
      RUBY
      %w[all malloc fd gc all].each do |list|
        trace(list)
        memprof!('reset', target.pid)
        memprof!('detach', target.pid)
      end
      execute('busy = false; threads.each(&:join); sleep 0.01 while Dir.children("/proc/self/task").size > 1')
      assert_code code, target.pid
    end
  end

  as_each_user(:memprof_is_killed_among_the_slots, [TestUser::PRESENT]) do
    evaluator do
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
