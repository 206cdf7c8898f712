require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

# Dumps as they arrive: compressed, piped, cut, from other machines, and with Ruby's own mistakes.
class DumpReadingTest < IntegrationTestCase
  include HeapTarget

  SAMPLE = File.join(ROOT, 'tests/samples/v1.heap.json')
  COMPRESSORS = [%w[gzip -1], %w[zstd -q], %w[xz -0]].freeze

  def compress(command, text)
    bytes, status = Open3.capture2(*command, stdin_data: text, binmode: true)
    assert_predicate status, :success?
    bytes
  end

  def why_of(bytes, subject) = json('why', '-', subject, stdin_data: bytes, binmode: true)

  def start_with_items(ruby = Rubies::DEBIAN) = start_growing(ruby).tap { _1.ask('leak 3000 constant') }

  def test_compressed_dumps_are_read_from_files_and_pipes
    text = File.binread(dump(start_with_items, 'heap.json'))
    expected = json('why', "#{folder}/heap.json", 'Item')
    assert_equal expected, why_of(text, 'Item')
    COMPRESSORS.each do |command|
      File.binwrite("#{folder}/packed", compress(command, text))
      assert_equal expected, json('why', "#{folder}/packed", 'Item'), command
      assert_equal expected, why_of(compress(command, text[0, 100_000]) + compress(command, text[100_000..]), 'Item'), command
    end
  end

  def test_either_dump_of_leaks_can_be_the_standard_input
    expected = json('leaks', SAMPLE, SAMPLE)
    [['-', SAMPLE], [SAMPLE, '-']].each { assert_equal expected, json('leaks', *_1, stdin_data: File.read(SAMPLE)) }
    assert_match(/only one of the dumps/, memprof('leaks', '-', '-').err)
    assert_match(/the standard input has no objects/, memprof('why', '-', 'Order', stdin_data: '').err)
  end

  def test_the_part_before_a_cut_is_read_with_a_warning
    lines = File.readlines(dump(start_with_items, 'heap.json'))
    item = JSON.parse(lines.find { _1.include?('"name":"Item"') })['address']
    places = lines.each_index.select { lines[_1].include?(%("type":"OBJECT", "class":"#{item}")) }
    before = lines[0, places[2000]].join
    [before, before + lines[places[2000]][0, 30], "#{before}#{lines[places[2000]][0, 30]}\n"].each do |cut|
      answer = why_of(cut, 'Item')
      assert_equal 2000, answer['objects']
      assert_match(/is cut short: it has \d+ of its \d+ objects/, answer['warnings'].join)
    end
    assert_match(/is cut short.*no class Absent/m, memprof('why', '-', 'Absent', stdin_data: before).err)
  end

  def test_a_cut_or_corrupt_compressed_stream_is_noticed
    text = File.binread(dump(start_with_items, 'heap.json'))
    whole = why_of(text, 'String')['objects']
    COMPRESSORS.each do |command|
      bytes = compress(command, text)
      half, all_but_the_end = [bytes[0, bytes.size / 2], bytes[0..-3]].map { why_of(_1, 'String') }
      assert_includes 1...whole, half['objects'], command
      assert_equal whole, all_but_the_end['objects'], command
      [half, all_but_the_end].each { assert_match(/is cut short/, _1['warnings'].join, command) }
      bytes.setbyte(-1, bytes.getbyte(-1) ^ 0xff)
      assert_match(/the #{command[0]} data of the standard input is corrupt/, memprof('why', '-', 'String', stdin_data: bytes).err)
    end
  end

  on_rubies(:rubys_own_dump_warns_if_a_cut_at_a_line_end_loses_anything, WITH_LIBRARY) do |ruby|
    lines = File.binread(dump_by_ruby(start_with_items(ruby), 'ruby.json')).lines
    refute_match(/cut short/, why_of(lines.join, 'Item')['warnings'].to_s)
    item = lines.find { _1.include?('"name":"Item"') && !_1.include?('"singleton"') }[/0x\h+/]
    last = lines.rindex { _1.include?('"type":"OBJECT"') && _1.include?(%("class":"#{item}")) }
    assert_match(/is cut short/, memprof('why', '-', 'Item', stdin_data: lines[0, last].join).err)
  end

  def test_addresses_of_arm64_are_kept_whole
    answer = why_of(File.read(SAMPLE).gsub('"0x', '"0xffff9a3c'), '0xffff9a3c1140')
    assert_equal %w[Order 0xffff9a3c1140 $last], [*answer.values_at('class', 'address'), answer['paths'][0]['path']]
  end

  on_rubies(:lines_that_ruby_did_not_escape_are_read, WITH_LIBRARY) do |ruby|
    target = start_ruby('heap/roots.rb', ruby:, chdir: folder)
    files = ['say "hi".rb', 'C:\\code\\app.rb', "tab\t.rb", "two\nlines.rb", 'ends in \\', 'a", b.rb']
    target.ask('require "objspace"; ObjectSpace.trace_object_allocations_start')
    target.ask("$made = #{files.inspect}.map { |file| eval('Holder.new', nil, file) }")
    target.ask('Holder.send(:define_method, :"odd\\"name") { Holder.new }; kept($made[0].send(:"odd\\"name"))')
    target.ask('kept(Class.new.set_temporary_name("a \\"b\\" c").new) if Module.method_defined?(:set_temporary_name)')
    addresses = target.ask('$made.map { |made| ObjectSpace.dump(made)[/0x\h+/] }.join(" ")').split
    target.ask('dump_all("ruby.json")')
    assert_equal files.size + 1, json('why', "#{folder}/ruby.json", 'Holder')['objects']
    assert_equal files, addresses.map { json('why', "#{folder}/ruby.json", _1)['file'] }
  end
end
