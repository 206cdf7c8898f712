require_relative '../support/compiling'
require_relative '../support/on_request'

class ErrorsTest < IntegrationTestCase
  include Compiling
  include OnRequest

  ON_A_PROCESS = %w[attach detach reset report inspect].freeze

  def test_no_such_process
    ON_A_PROCESS.each { assert_fails 'no such process: 4194305', _1, 2**22 + 1 }
  end

  def test_a_zombie
    target = start_idle
    target.input.close
    wait_until('it is a zombie') { File.read("/proc/#{target.pid}/stat").include?(') Z ') }
    ON_A_PROCESS.each { assert_fails "no such process: #{target.pid}", _1, target.pid }
  end

  def test_not_ruby
    target = start(['sh', '-c', 'echo ready; read line; echo alive'])
    assert_untouched(target) do
      %w[attach inspect].each { assert_fails "process #{target.pid} (sh) is not Ruby", _1, target.pid }
      %w[detach reset report].each { assert_fails 'is not attached', _1, target.pid }
    end
    assert_equal 'alive', target.ask
  end

  def test_a_32_bit_program
    program = compile('i386', '-m32', '-nostdlib', '-static', 'i386.S')
    target = start([program])
    assert_untouched(target) { ON_A_PROCESS.each { assert_fails 'is a 32-bit program', _1, target.pid } }
  rescue Errno::ENOEXEC
    skip 'this kernel runs no 32-bit programs'
  end

  def test_already_attached
    target = start_recorded
    assert_untouched(target) do
      assert_fails 'is already attached', 'attach', target.pid
      assert_fails 'is already attached', 'attach', target.pid, env: { 'MEMPROF_HOME' => "#{folder}/other" }
    end
    target.ask(1)
    assert_equal 1001, widgets(report(target.pid))
  end

  def test_not_attached
    target = start_idle
    assert_untouched(target) { %w[detach reset report].each { assert_fails 'is not attached', _1, target.pid } }
    assert_fails 'there is no recording yet', 'report'
  end

  def test_no_longer_attached
    target = start_recorded
    memprof!('detach', target.pid)
    assert_untouched(target) { %w[detach reset].each { assert_fails 'is not attached', _1, target.pid } }
    assert_equal 1000, widgets(report(target.pid))
  end

  def test_detaching_after_the_process_has_exited
    target = start_recorded
    target.finish
    assert_fails(/has exited.*`memprof report #{target.pid}`/, 'detach', target.pid)
    assert_equal 1000, widgets(report(target.pid))
  end

  def test_a_damaged_profile
    whole = File.binread(File.join(ROOT, 'tests/samples/v1.memprof'))
    flipped = whole.dup.tap { _1.setbyte(whole.size / 2, whole.getbyte(whole.size / 2) ^ 1) }
    path = File.join(folder, 'profile')
    { '' => /empty|truncated/, whole[0, 10] => /truncated/, whole.chop => /truncated/, flipped => /damaged/,
      "#{whole}x" => /damaged/, "memprof: 1\n" * 10 => /not a memprof profile/ }.each do |bytes, message|
      File.binwrite(path, bytes)
      assert_fails(/#{path}.*#{message}/, 'report', path)
    end
    assert_fails(/missing: No such file/, 'report', "#{folder}/missing")
    assert_fails 'a folder, not a profile', 'report', folder
    assert_fails 'not a memprof profile', 'report', '/dev/zero'
  end

  def test_attach_with_an_unwritable_output
    target = start_idle
    File.write("#{folder}/file", '')
    assert_untouched(target) do
      assert_fails(%r{cannot write .*/missing/x: No such file}, 'attach', target.pid, '-o', "#{folder}/missing/x")
      assert_fails 'not a regular file', 'attach', target.pid, '-o', folder
      assert_fails 'set MEMPROF_HOME', 'attach', target.pid, env: { 'MEMPROF_HOME' => "#{folder}/file/state" }
    end
    assert_fails 'there is no recording yet', 'report'
  end

  def test_an_unwritable_output_later_loses_nothing
    target = start_recorded
    assert_untouched(target) do
      %w[report detach].each { assert_fails(/cannot write .*No such file/, _1, target.pid, '-o', "#{folder}/missing/x") }
    end
    target.ask(1)
    memprof!('detach', target.pid)
    assert_equal 1001, widgets(report(target.pid))
  end

  def test_an_output_that_has_vanished_is_replaced_by_the_state_folder
    Dir.mkdir("#{folder}/out")
    target = start_recorded('-o', "#{folder}/out/profile")
    File.rename("#{folder}/out", "#{folder}/moved")
    messages = memprof!('detach', target.pid).err
    assert_match(/warning: cannot write .*in the state folder instead/, messages)
    assert_equal [1000, 1000], [messages[/saved in (.*)/, 1], target.pid].map { widgets(report(_1)) }
  end

  def test_with_nowhere_to_save_the_counts_stay_in_the_process
    target = start_recorded
    File.rename(state_folder, "#{folder}/moved")
    File.write(state_folder, '')
    assert_fails(/cannot write .*`memprof detach #{target.pid} -o FILE`/, 'detach', target.pid)
    assert_equal 'done', target.ask(5)
    memprof!('detach', target.pid, '-o', "#{folder}/rescued")
    assert_equal 1000, widgets(report("#{folder}/rescued"))
  end
end
