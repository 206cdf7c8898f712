require_relative '../support/integration_test_case'

# The check against Ruby's count covers the way from the hook to the row, and has no false alarms.
class LostRowsTest < IntegrationTestCase
  COUNT = 77_777
  PROGRAM = <<~RUBY.freeze
    $stdout.sync = true
    puts 'ready'
    while (line = $stdin.gets)
      loop { [Object.new, +'a'] } if line.start_with?('spin')
      #{COUNT}.times { Object.new }
      puts "done \#{line.size}"
    end
  RUBY

  def start_attached(*options)
    start([*Rubies::DEBIAN.command, '-e', PROGRAM]).tap { memprof!('attach', _1.pid, *options) }
  end

  # Changes the one count in the keeper's shared tables that is in `range`.
  def change_count(range, by:)
    path = Dir.glob("/proc/#{keepers.first}/fd/*").find { File.readlink(_1).start_with?('/memfd:') }
    File.open(path, 'r+b') do |tables|
      places = pages_in_use(tables).filter_map do |page|
        tables.pread(4096, page).unpack('Q*').index { range.cover?(_1) }&.then { page + (_1 * 8) }
      end
      assert_equal 1, places.size
      tables.pwrite([tables.pread(8, places.first).unpack1('Q') + by].pack('Q'), places.first)
    end
  end

  def pages_in_use(file)
    pages = []
    loop { pages << file.sysseek(pages.empty? ? 0 : pages.last + 4096, IO::SEEK_DATA) }
  rescue Errno::ENXIO
    pages
  end

  def test_a_loss_between_hook_and_row_is_a_warning
    target = start_attached('--stacks', 'off')
    target.ask
    await_idle target
    assert_includes memprof!('report', target.pid).out, "the same as Ruby's own count"
    # The agent adds the last object to its row only at the next allocation.
    change_count((COUNT - 1)..COUNT, by: -10)
    result = memprof!('report', target.pid)
    refute_includes result.out, "the same as Ruby's own count"
    assert_match(/warning: memprof missed 10 of/, result.err)
  end

  { exact: [], sampled: ['--sample', 50] }.each do |name, options|
    define_method("test_a_busy_process_raises_no_alarm_when_#{name}") do
      target = start_attached(*options)
      target.ask
      target.tell('spin')
      12.times do |round|
        memprof!('reset', target.pid) if round % 3 == 2
        Process.kill(:STOP, target.pid) if round.odd?
        assert_empty report(target.pid)['warnings'].to_a.grep_v(/too little for a first comparison/)
        Process.kill(:CONT, target.pid)
      end
    end
  end
end
